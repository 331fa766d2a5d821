"""Which partition a product lives in."""

from functools import lru_cache

from aiokafka.partitioner import murmur2


@lru_cache(maxsize=1 << 18)
def partition_of(product: str, partitions: int) -> int:
    """Where Java's and aiokafka's default partitioners put this key."""
    hashed: int = murmur2(product.encode())
    return (hashed & 0x7FFFFFFF) % partitions

"""Ids and buyers are remembered as 64-bit hashes, scoped to their product.

Stored state holds these hashes, so they can never change.
"""

from hashlib import blake2b

from xxhash import xxh3_64_intdigest


def product_salt(product: str) -> int:
    return xxh3_64_intdigest(product.encode())


def product_tag(product: str) -> int:
    return product_salt(product) & 0xFFFF or 1


def quote_key(quote_id: str, salt: int) -> int:
    return xxh3_64_intdigest(quote_id.encode(), salt)


def buyer_key(buyer: str, salt: int) -> int:
    """A one-way hash: xxHash can be run backwards on short input."""
    return int.from_bytes(blake2b(buyer.encode(), digest_size=8, salt=salt.to_bytes(8)).digest())


def holdout_place(buyer: str, seed: int) -> float:
    """From 0 to 1, and the same for every product, so a held-out buyer sees only list prices."""
    return xxh3_64_intdigest(f"holdout {seed} {buyer}".encode()) / 2**64

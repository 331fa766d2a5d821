"""Stands between the workers and Redis, to lose the reply to a commit that Redis has applied.

It is also the endpoint that moves in a failover: open connections stay where they were.
"""

import asyncio
from contextlib import suppress

from scripts.servers import free_port


class LossyProxy:
    def __init__(self, redis_port):
        self.redis_port, self.port = redis_port, free_port()
        self.armed = False

    async def start(self):
        return await asyncio.start_server(self._serve, "127.0.0.1", self.port)

    async def _serve(self, client_reader, client):
        doomed = False

        async def requests(redis):
            nonlocal doomed
            while data := await client_reader.read(1 << 16):
                if self.armed and b'"expires"' in data:
                    self.armed, doomed = False, True
                redis.write(data)

        async def replies(redis_reader):
            while (data := await redis_reader.read(1 << 16)) and not doomed:
                client.write(data)

        with suppress(OSError, asyncio.CancelledError):
            redis_reader, redis = await asyncio.open_connection("127.0.0.1", self.redis_port)
            pumps = [asyncio.create_task(job) for job in (requests(redis), replies(redis_reader))]
            await asyncio.wait(pumps, return_when="FIRST_COMPLETED")
            for pump in pumps:
                pump.cancel()
            await asyncio.gather(*pumps, return_exceptions=True)
            redis.close()
        client.close()

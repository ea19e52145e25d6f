"""The exchange's links to the broker's processes."""

import asyncio
import tempfile

from common.ipc import link
from marketdata.lockstep.messages import Role, Step, address, until
from sandbox.exchange.followers import Followers


async def test_a_step_for_a_process_whose_link_is_closing_lets_the_loop_run():
    joined = []
    with tempfile.TemporaryDirectory() as folder:
        followers = Followers(folder, are_needed=True)
        async with followers.listening(lambda: joined.append(True), None):
            feed = await link.connect(address(folder, Role.FEED), link.Link(object))
            await until(lambda: joined)
            stepping = asyncio.create_task(followers.step(Role.FEED, Step(market_us=0, is_held=True)))
            followers._connected[Role.FEED][0].close()
            await asyncio.sleep(0.01)
            assert (stepping.done(), feed.is_open) == (False, False)
            stepping.cancel()

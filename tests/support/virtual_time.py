"""An event loop whose clock jumps to the next timer, so that a run takes no real time and can be repeated."""

import asyncio
import selectors


class _Jumping(selectors.SelectSelector):
    now = 0.0

    def select(self, timeout=None):
        assert timeout is not None, "every task waits, and no timer is set"
        self.now += timeout + 1e-7  # no step is free, or a loop that waits for the clock would never end
        return []


class _Loop(asyncio.SelectorEventLoop):
    def __init__(self):
        self._jumping = _Jumping()
        super().__init__(self._jumping)

    def time(self):
        return self._jumping.now


def run(main):
    with asyncio.Runner(loop_factory=_Loop) as runner:
        return runner.run(main)

import pytest
from webrtc.ends import open_end


@pytest.fixture
def end(stack):
    return lambda *servers, **settings: stack.enter_async_context(open_end(*servers, **settings))

import pytest
from hypothesis import given
from hypothesis import strategies as st

from roughcount.inputs.cameras.addresses import redacted


@pytest.mark.parametrize(
    ("address", "shown"),
    [
        ("rtsp://admin:pw@camera:554/1", "rtsp://***@camera:554/1"),
        ("rtsp://admin:p@s/s#1@camera/1", "rtsp://***@camera/1"),
        ("rtsp:/admin:pw@camera/1", "rtsp:/***@camera/1"),
        ("http://camera/v?user=a&pwd=pw&size=2", "http://camera/v?user=***&pwd=***&size=2"),
        ("http://camera/v?password=p@ss", "http://***"),
        ("http://camera/v?c2VjcmV0==", "http://camera/v?***"),
        ("https://camera/live.m3u8?hdnts=abc", "https://camera/live.m3u8?hdnts=***"),
        ("rtmp://host/live/KEY", "rtmp://host/live/***"),
        ("rtmps://host/KEY", "rtmps://host/***"),
        ("rtsp://camera/user=admin_password=pw_channel=1.sdp", "rtsp://camera/user=***"),
        ("rtsps://camera:7441/q8Zt3LmV0aXk92Bd", "rtsps://camera:7441/***"),
        ("https://host/5f1c2a9e-0b7d-4c3a-9e21-7a6b5c4d3e2f/a.m3u8", "https://host/***/a.m3u8"),
    ],
)
def test_secrets_leave_an_address(address, shown):
    assert redacted(address) == shown


@pytest.mark.parametrize(
    "address",
    [
        "C:/photos/me@2x.jpg",
        "rtsp://camera/h264Preview_01_main",
        "rtsp://camera/cam/realmonitor?channel=1&subtype=0",
        "https://host/recording20260501183000.mp4",
        "webcam:0",
    ],
)
def test_what_tells_cameras_apart_stays(address):
    assert redacted(address) == address


@given(st.text("ab1@/?#&=:%; ", max_size=8), st.sampled_from(["rtsp", "rtmp", "https"]))
def test_no_password_survives_whatever_it_holds(middle, scheme):
    assert "Q" not in redacted(f"{scheme}://Q:Q{middle}Q@camera/live")

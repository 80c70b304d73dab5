"""Unusual color tags and metadata do not stop a video from playing."""

from unittest import mock

import av
import pytest

from proactiveval.errors import InputError
from proactiveval.media.footage import Sampling, Video
from proactiveval.media.rendering import Renderer
from tests.support.videos import encoded_video, numbered_picture, numbered_video, numbers_in

EVERY_FRAME = Sampling(0.1, 0)
PQ_TRANSFER = 16


def write_tagged_video(path, **tags):
    """Write three numbered frames whose H.264 headers have these H.273 `tags`."""
    source = encoded_video(path.with_stem("source"), [*map(numbered_picture, range(3))], range(3))
    options = ":".join(f"{name}={value}" for name, value in tags.items())
    with av.open(str(source)) as reader, av.open(str(path), "w") as writer:
        stream = writer.add_stream_from_template(reader.streams.video[0])
        retag = av.BitStreamFilterContext(
            f"h264_metadata={options}", reader.streams.video[0], stream
        )
        for packet in (packet for packet in reader.demux() if packet.size):
            for retagged in retag.filter(packet):
                retagged.stream = stream
                writer.mux(retagged)
    return path


@pytest.mark.parametrize("matrix", [8, 10, 11, 12, 13, 14, 15, 16, 17])
def test_prepare_plays_video_when_scaler_does_not_support_matrix(matrix, tmp_path, frame_store):
    path = write_tagged_video(tmp_path / "a.mp4", matrix_coefficients=matrix)
    with av.open(str(path)) as container:
        assert next(container.decode(video=0)).colorspace == matrix

    assert numbers_in(frame_store.prepare(Video(path), EVERY_FRAME)) == [0, 1, 2, 2]


@pytest.mark.parametrize("primaries", [0, 3, 13, 21, 23])
def test_prepare_plays_hdr_video_when_primaries_are_reserved(primaries, tmp_path, frame_store):
    tags = {"transfer_characteristics": PQ_TRANSFER, "colour_primaries": primaries}
    path = write_tagged_video(tmp_path / "a.mp4", **tags)

    assert numbers_in(frame_store.prepare(Video(path), EVERY_FRAME)) == [0, 1, 2, 2]


@pytest.mark.parametrize("error_type", [av.error.OSError, av.error.ArgumentError])
def test_prepare_blames_video_when_ffmpeg_fails(error_type, tmp_path, frame_store):
    video = Video(numbered_video(tmp_path / "a.mp4", 1))
    with (
        mock.patch.object(Renderer, "render", side_effect=error_type(95, "Not supported")),
        pytest.raises(InputError, match=r"a.mp4: FFmpeg cannot convert its frames \(Not supported"),
    ):
        frame_store.prepare(video, EVERY_FRAME)


@pytest.mark.parametrize("extension", ["mp4", "mkv", "avi"])
def test_prepare_plays_video_when_metadata_is_not_utf8(extension, tmp_path, frame_store, ffmpeg):
    path, placeholder, title = tmp_path / f"a.{extension}", "TITLE!", "监控室".encode("gbk")
    tags = ["-metadata", f"title={placeholder}", "-metadata:s:v", f"title={placeholder}"]
    tags += ["-metadata:s:v", f"handler_name={placeholder}"]
    ffmpeg("-i", numbered_video(tmp_path / "source.mp4", 0.3), *tags, path)
    content = path.read_bytes()
    assert content.count(placeholder.encode()) >= 2
    path.write_bytes(content.replace(placeholder.encode(), title))

    assert numbers_in(frame_store.prepare(Video(path), EVERY_FRAME))[:3] == [0, 1, 2]

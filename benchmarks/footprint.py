"""Time and peak memory of whole `roughcount count` processes, with the default models.

    python benchmarks/footprint.py PHOTO

PHOTO is a crowd of about 1024 x 768. The large photos are mosaics of it, so all of each is
crowded and sharp, which is the most work that a photo of its size can be. The runs over
thousands of photos show whether cost grows with their number, so they use a small working size.
"""

import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from measuring import COMMAND, hardware, run_measured

ARCHIVES = (1_000, 10_000)
CASES = {
    "12 MP JPEG": "12.jpg",
    "48 MP JPEG": "48.jpg",
    "48 MP WebP": "48.webp",
    "200 MP JPEG": "200.jpg",
    "1080p video, 10 s": "10.mp4",
    "1080p video, 100 s": "100.mp4",
}


def make_inputs(photo: str, folder: Path) -> None:
    import av
    from PIL import Image

    from roughcount.counting.folder import ModelFolder

    image = Image.open(photo).convert("RGB")
    for name, size in (("12", (4000, 3000)), ("48", (8000, 6000)), ("200", (25_000, 8000))):
        mosaic = Image.new("RGB", size)
        for x in range(0, size[0], image.width):
            for y in range(0, size[1], image.height):
                mosaic.paste(image, (x, y))
        for suffix in (".jpg", ".webp") if name == "48" else (".jpg",):
            mosaic.save(folder / f"{name}{suffix}", method=0)

    image.resize((128, 96)).save(folder / "small.jpg")
    for number in ARCHIVES:
        (folder / str(number)).mkdir()
        for index in range(number):
            (folder / f"{number}/{index}.jpg").hardlink_to(folder / "small.jpg")
    card_file = shutil.copytree(ModelFolder.open("fast").path, folder / "small") / "card.json"
    card = json.loads(card_file.read_text())
    card["preprocessing"]["min_pixels"] = 1
    card_file.write_text(json.dumps(card))

    with av.open(folder / "1.mp4", "w") as clip:
        stream = clip.add_stream("libx264", rate=25, options={"preset": "veryfast"})
        stream.width, stream.height = 1920, 1080
        for step in range(25):
            panned = image.resize((1920, 1080), box=(step, 0, image.width - 25 + step, 576))
            clip.mux(stream.encode(av.VideoFrame.from_image(panned)))
        clip.mux(stream.encode())
    for seconds in (10, 100):
        with av.open(folder / f"{seconds}.mp4", "w") as video:
            for second in range(seconds):
                with av.open(folder / "1.mp4") as clip:
                    if not second:
                        copy = video.add_stream_from_template(clip.streams.video[0])
                    for packet in filter(lambda each: each.size, clip.demux(video=0)):
                        shift = int(second / packet.time_base)
                        packet.pts, packet.dts = packet.pts + shift, packet.dts + shift
                        packet.stream = copy
                        video.mux(packet)


def main(photo: str) -> None:
    print(hardware())
    with tempfile.TemporaryDirectory() as folder:
        # In another process, since a child's peak memory starts at its parent's.
        subprocess.run([sys.executable, __file__, photo, folder], check=True)
        commands = {"--help": ["--help"], "One photo": ["count", photo]}
        commands |= {name: ["count", f"{folder}/{file}"] for name, file in CASES.items()}
        small = ["--model", f"{folder}/small", "--output", f"{folder}/counts.csv"]
        commands |= {f"{n:,} small photos": ["count", f"{folder}/{n}", *small] for n in ARCHIVES}
        for name, arguments in commands.items():
            repeats = 5 if name in ("--help", "One photo") else 1
            runs = sorted(run_measured([*COMMAND, *arguments], quiet=True) for _ in range(repeats))
            seconds, megabytes = runs[repeats // 2]
            print(f"{name:<20} {seconds:6.2f} s {megabytes:6.0f} MB", flush=True)


if __name__ == "__main__":
    if len(sys.argv) == 3:
        make_inputs(sys.argv[1], Path(sys.argv[2]))
    else:
        main(sys.argv[1])

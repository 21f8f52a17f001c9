import re
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_the_sdks_examples_run(media, tmp_path):
    for path in (media.monday, media.tuesday, media.spot):
        shutil.copy(path, tmp_path)
    examples = re.findall(r"```python\n(.*?)```", (ROOT / "docs/sdk.md").read_text(), re.DOTALL)
    done = subprocess.run([sys.executable, "-c", "\n".join(examples)], cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.startswith(f"{tmp_path / 'monday.mp4'} 4.0 10.0")
    assert len(done.stdout.splitlines()) == 4


def test_the_demo_finds_what_it_drew(tmp_path):
    done = subprocess.run([sys.executable, "-m", "examples.demo", tmp_path], cwd=ROOT, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert re.search(r"0:00:06.000 +0:00:14.000 .*monday.mp4", done.stdout)
    assert re.search(r"0:00:04.000 +0:00:12.000 .*tuesday.mp4\n +mirrored", done.stdout)
    assert "(no source)" in done.stdout

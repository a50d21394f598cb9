import hashlib
import shutil
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread

import pytest
from PIL import Image
from typer.testing import CliRunner

import orch
from orch import check_dataset, download_dataset, import_dataset, list_datasets
from orch.cli.app import app
from orch_methods.data.sources.benchmarks import DOMAINS, Download
from orch_methods.errors import InputError
from tests import replicas
from tests.replicas import SIZES, alter, write
from tests.toys import TOY_VIT


@pytest.fixture(autouse=True)
def root(tmp_path, monkeypatch):
    return replicas.use_data_root(tmp_path / "root", monkeypatch)


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server, asked = self.server, self.headers["Range"]
        server.requests.append((self.path, asked))
        start = int(asked[6:-1]) if asked and server.resumes else 0
        content = server.files.get(self.path)
        if content is None or start >= len(content):
            self.send_error(416 if content else 404)
            return
        self.send_response(206 if start else 200)
        self.send_header("Content-Length", len(content) - start)
        self.end_headers()
        self.wfile.write(content[start : server.stops_at])

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    resumes, stops_at = True, None

    def offer(self, file, checksum=True):
        content = self.files[f"/{file.name}"] = file.read_bytes()
        md5 = hashlib.md5(content).hexdigest() if checksum else None
        return Download(f"http://127.0.0.1:{self.server_port}/{file.name}", md5)


@pytest.fixture
def server(tmp_path, monkeypatch):
    """On loopback. It has a small CIFAR-100."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with Server(("127.0.0.1", 0), Handler) as server:
        server.files, server.requests = {}, []
        replicas.cifar100(tmp_path / "made")
        offer = server.offer(packed(tmp_path / "made", tmp_path / "cifar", "gztar"))
        alter(monkeypatch, "cifar100", downloads=(offer,), classes=3, splits={"official": SIZES})
        Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def packed(folder, stem, kind="zip", only="."):
    return Path(shutil.make_archive(stem, kind, folder, only))


def snapshot(folder):
    return {path: (path.stat().st_mtime_ns, path.stat().st_size) for path in folder.rglob("*")}


def left_in(root):
    return sorted(path.name for path in root.iterdir() if path.suffix != ".lock")


def spec_of(tmp_path, experiment, more=""):
    text = f"defaults: {{method: simplecil, backbone: {TOY_VIT}, image_size: 32}}\n"
    write(tmp_path / "s.yaml", [f"{text}experiments:\n  main: {{{experiment}}}\n{more}"])
    return tmp_path / "s.yaml"


def test_a_download_shows_progress_and_happens_once(server, root, capsys):
    with ThreadPoolExecutor() as threads:
        found = list(threads.map(download_dataset, ["cifar100"] * 2))
    assert [(each.split, each.folder) for each in found] == [("official", root / "cifar100")] * 2
    assert len(server.requests) == 1
    assert "(100%)" in capsys.readouterr().err
    assert left_in(root) == ["cifar100"]


@pytest.mark.parametrize("resumes", [True, False])
def test_a_broken_download_is_not_taken_for_whole_and_carries_on(resumes, server, root):
    server.stops_at, server.resumes = 1000, resumes
    with pytest.raises(InputError, match=r"connection closed.*orch data import cifar100"):
        download_dataset("cifar100")
    assert [each.split for each in list_datasets()] == [None] * 10
    server.stops_at = None
    assert download_dataset("cifar100").split == "official"
    assert server.requests[-1] == ("/cifar.tar.gz", "bytes=1000-")


def test_a_leftover_of_full_length_that_is_wrong_is_fetched_again(server, root):
    write(root / ".cifar100.downloads/cifar.tar.gz", bytes(len(server.files["/cifar.tar.gz"])))
    write(root / ".cifar100.partial/cifar-100-python/half", b"of a process that was killed")
    assert download_dataset("cifar100").split == "official"
    assert not list(root.rglob("half"))


@pytest.mark.parametrize(("content", "message"), [(b"<html>", "MD5 checksum"), (None, "Error 404")])
def test_a_wrong_or_absent_file_leaves_nothing(content, message, server, root):
    server.files["/cifar.tar.gz"] = content
    with pytest.raises(InputError, match=message):
        download_dataset("cifar100")
    assert not [path for path in root.rglob("*") if path.is_file() and path.suffix != ".lock"]


def test_domainnet_keeps_the_archives_that_arrived(server, tmp_path, monkeypatch):
    replicas.domainnet(made := tmp_path / "domains")
    offers = [server.offer(packed(made, tmp_path / each, only=each)) for each in DOMAINS]
    offers += [server.offer(file, checksum=False) for file in made.glob("*.txt")]
    alter(monkeypatch, "domainnet", downloads=offers, splits={"official": (48, 24)})
    server.files["/real_test.txt"] = b"<html>"
    with pytest.raises(InputError, match=r"cannot be read as DomainNet: real_test\.txt:1"):
        download_dataset("domainnet")
    server.offer(made / "real_test.txt")
    assert download_dataset("domainnet").split == "official"
    assert sum(path.endswith(".zip") for path, _ in server.requests) == 6


def test_a_run_downloads_and_records_the_split(server, tmp_path, results):
    spec = spec_of(tmp_path, "dataset: cifar100, increment: 2")
    planned = orch.plan(spec, results=results)
    assert "to download: CIFAR-100" in str(planned)
    assert (planned.problems, server.requests) == ([], [])
    assert len(orch.run(spec, results=results, in_process=True, quiet=True).trained) == 1
    planned = orch.plan(spec, results=results)
    assert planned.results.state(*planned.done).result.record.dataset.endswith("(official split)")


def test_what_cannot_be_downloaded_stops_a_run_before_any_download(server, tmp_path, results):
    spec = spec_of(tmp_path, "dataset: [cifar100, cars], tasks: 2")
    with pytest.raises(
        InputError, match=r"s.yaml:3: .*Cars is not in .*root/cars.*data import cars"
    ):
        orch.run(spec, results=results, in_process=True, quiet=True)
    assert server.requests == []


def test_a_folder_is_linked_to_and_left_as_it_was(root, tmp_path):
    replicas.cub(tmp_path / "mine")
    replicas.folders(tmp_path / "pilot/cub")
    before = snapshot(tmp_path / "mine")
    import_dataset("cub", tmp_path / "mine")
    assert (root / "cub").readlink() == tmp_path / "mine/CUB_200_2011"
    check_dataset("cub")
    import_dataset("cub", tmp_path / "pilot")
    assert (root / "cub").readlink() == tmp_path / "pilot/cub"
    assert snapshot(tmp_path / "mine") == before
    shutil.rmtree(tmp_path / "pilot")
    with pytest.raises(InputError, match=r"links to .*pilot/cub, which is not there"):
        check_dataset("cub")


def test_an_archive_is_unpacked_and_never_over_what_is_there(root, tmp_path, capsys):
    replicas.folders(tmp_path / "made/cub")
    archive = packed(tmp_path / "made", tmp_path / "cub")
    assert import_dataset("cub", archive).summary.startswith("3 classes, 15 training and 6 test")
    assert "is not the published cub.zip" in capsys.readouterr().err
    assert archive.exists()
    with pytest.raises(InputError, match="already there; move or delete it first"):
        import_dataset("cub", archive)


def test_a_copy_may_come_in_pieces(tmp_path):
    replicas.cars(tmp_path)
    made = tmp_path / "stanford_cars"
    archives = [packed(made, tmp_path / n, "gztar", n) for n in ("cars_train", "cars_test")]
    found = import_dataset("cars", *archives, made / "devkit", *made.glob("*.mat"), quiet=True)
    assert found.summary.startswith("3 classes, 15 training and 6 test")


def test_a_failed_import_keeps_the_earlier_one_and_the_users_files(root, tmp_path):
    replicas.cub(tmp_path / "mine")
    write(tmp_path / "other/notes.txt", ["mine"])
    import_dataset("cub", tmp_path / "mine")
    with pytest.raises(InputError, match="cannot be read as CUB"):
        import_dataset("cub", tmp_path / "other")
    assert (tmp_path / "other/notes.txt").exists()
    assert left_in(root) == ["cub"]
    assert check_dataset("cub").split == "custom"


def test_a_leak_warns_and_a_broken_file_fails(tmp_path):
    replicas.folders(tmp_path)
    assert check_dataset(tmp_path).warnings == ()
    first, second = (tmp_path / "train" / wnid for wnid in replicas.WNIDS[:2])
    Image.open(first / "0.jpg").save(tmp_path / "test" / second.name / "again.bmp")
    result = CliRunner().invoke(app, ["data", "check", str(tmp_path)])
    assert result.exit_code == 0
    assert f"also training images: 1\n  {first}/0.jpg = " in result.stdout
    assert "in more than one class: 1" in result.stdout
    write(second / "3.jpg", b"<html>")
    result = CliRunner().invoke(app, ["data", "check", str(tmp_path)])
    assert (result.exit_code, f"cannot decode {second}/3.jpg" in result.stderr) == (2, True)


def test_the_command_lists_imports_and_refuses(tmp_path):
    replicas.cars(tmp_path)
    invoke = CliRunner().invoke
    assert invoke(app, ["data", "import", "cars", str(tmp_path / "stanford_cars")]).exit_code == 0
    assert invoke(app, ["data", "check", "Stanford Cars"]).stdout.startswith("cars  ")
    lines = invoke(app, ["data"]).stdout.splitlines()
    assert "cars             3 classes, 15 training and 6 test images (custom split)" in lines
    assert "cub              200 classes, missing: orch data download cub" in lines
    for name, message in (("OmniBenchmark", "omnibenchmark.zip"), ("cifra100", '"cifar100"?')):
        result = invoke(app, ["data", "download", name])
        assert (result.exit_code, message in result.stderr) == (2, True)

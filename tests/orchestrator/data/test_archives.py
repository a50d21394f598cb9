import io
import shutil
import tarfile
import zipfile

import pytest

from orch.data.archives import unpack
from orch_methods.errors import InputError
from tests.replicas import write


def tar(file, name, kind=tarfile.REGTYPE, link=""):
    with tarfile.open(file, "a") as archive:
        info = tarfile.TarInfo(name)
        info.type, info.linkname, info.size = kind, link, int(kind == tarfile.REGTYPE)
        archive.addfile(info, io.BytesIO(b"x"))
    return file


def zipped(file, members):
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file


@pytest.mark.parametrize("kind", ["zip", "tar", "gztar", "xztar"])
def test_an_archive_comes_out_whole_and_a_cut_one_is_refused(kind, tmp_path):
    write(tmp_path / "in/é/a.png", bytes(range(256)) * 40)
    archive = tmp_path / shutil.make_archive(tmp_path / "set", kind, tmp_path / "in")
    unpack(archive, tmp_path / "out")
    assert (tmp_path / "out/é/a.png").read_bytes() == bytes(range(256)) * 40
    archive.write_bytes(archive.read_bytes()[: archive.stat().st_size // 2])
    with pytest.raises(InputError, match=r"cannot unpack .*set\."):
        unpack(archive, tmp_path / "cut")


@pytest.mark.parametrize("name", ["../escaped", "a/../../escaped", "{}/escaped", "..\\escaped"])
def test_a_name_outside_the_folder_is_refused(name, tmp_path):
    name = name.format(tmp_path)
    for archive in tar(tmp_path / "a.tar", name), zipped(tmp_path / "a.zip", {"ok": "", name: "x"}):
        with pytest.raises(InputError, match="would be outside its folder"):
            unpack(archive, tmp_path / "out")
    assert sorted(file.name for file in tmp_path.iterdir()) == ["a.tar", "a.zip"]


@pytest.mark.parametrize("kind", [tarfile.SYMTYPE, tarfile.LNKTYPE, tarfile.FIFOTYPE])
def test_a_link_cannot_lead_outside(kind, tmp_path):
    write(tmp_path / "mine", b"mine")
    tar(tmp_path / "a.tar", "link", kind, "../mine")
    with pytest.raises(InputError, match="is refused"):
        unpack(tar(tmp_path / "a.tar", "link"), tmp_path / "out")
    assert (tmp_path / "mine").read_bytes() == b"mine"


def test_a_hard_link_within_the_archive_is_kept(tmp_path):
    tar(tmp_path / "a.tar", "first")
    unpack(tar(tmp_path / "a.tar", "second", tarfile.LNKTYPE, "first"), tmp_path / "out")
    assert (tmp_path / "out/second").read_bytes() == b"x"


def test_a_bomb_is_refused_before_anything_is_written(tmp_path):
    zipped(tmp_path / "a.zip", {"ok": "", "zeros": bytes(51_000_000)})
    header = tarfile.TarInfo("zeros")
    header.size = 10**12
    write(tmp_path / "a.tar", header.tobuf())
    for name in ("a.zip", "a.tar"):
        with pytest.raises(InputError, match="decompression bomb"):
            unpack(tmp_path / name, tmp_path / "out")
    assert not (tmp_path / "out").exists()

"""The public benchmarks that a spec can name, and where their files come from."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import NamedTuple

from orch_methods.errors import InputError, unknown

OFFICIAL, PILOT, CODA, CUSTOM, HELD_OUT = "official", "pilot", "coda", "custom", "held out"
DOMAINS = ("clipart", "infograph", "painting", "quickdraw", "real", "sketch")


class Download(NamedTuple):
    url: str
    md5: str | None

    @property
    def file(self) -> str:
        return self.url.rpartition("/")[2]


class PilotArchive(NamedTuple):
    """LAMDA-PILOT's own train and test folders. Google Drive has no direct address for them."""

    file: str
    drive_id: str
    md5: str

    def __str__(self) -> str:
        return f"LAMDA-PILOT's {self.file} from https://drive.google.com/file/d/{self.drive_id}"


@dataclass(frozen=True, kw_only=True)
class Benchmark:
    name: str
    title: str
    classes: int
    splits: dict[str, tuple[int, int]]
    """The numbers of training and test images that each published split is known by."""
    folders: tuple[str, ...] = ()
    """What archives and other tools call its folder, or the folders on the way to it."""
    downloads: tuple[Download, ...] = ()
    pilot: PilotArchive | None = None
    by_hand: str = ""
    """What to get, where there is neither a direct address nor an archive of PILOT's."""
    checksums: dict[str, str] = field(default_factory=dict)
    """The MD5 of other archives that a user may import, by file name."""

    def __str__(self) -> str:
        sizes = " or ".join(f"{train:,} + {test:,}" for train, test in self.splits.values())
        return f"{self.title} ({self.classes} classes, {sizes} images)"

    def split_of(self, sizes: tuple[int, int]) -> str:
        return next((name for name, known in self.splits.items() if known == sizes), CUSTOM)

    def is_whole(self, split: str, sizes: tuple[int, int]) -> bool:
        """Whether these are a published split's images, or all of a benchmark that has none."""
        if split == HELD_OUT:
            return OFFICIAL not in self.splits and sum(sizes) == sum(self.splits[PILOT])
        return split != CUSTOM

    def md5_of(self, file: str) -> str | None:
        known = [each for each in (*self.downloads, self.pilot) if each]
        return (self.checksums | {each.file: each.md5 for each in known}).get(file)


_VISDA = "http://csr.bu.edu/ftp/visda/2019/multi-source"
_DOMAINNET = {
    "groundtruth/clipart.zip": "cd0d8f2d77a4e181449b78ed62bccf1e",
    "infograph.zip": "720380b86f9e6ab4805bb38b6bd135f8",
    "groundtruth/painting.zip": "1ae32cdb4f98fe7ab5eb0a351768abfd",
    "quickdraw.zip": "bdc1b6f09f277da1a263389efe0c7a66",
    "real.zip": "dcc47055e8935767784b7162e7c7cca6",
    "sketch.zip": "658d8009644040ff7ce30bb2e820850f",
    **{f"domainnet/txt/{each}_{part}.txt": None for each in DOMAINS for part in ("train", "test")},
}

_ALL = (
    Benchmark(
        name="cifar10",
        title="CIFAR-10",
        classes=10,
        splits={OFFICIAL: (50_000, 10_000)},
        folders=("cifar-10-batches-py",),
        downloads=(
            Download(
                "https://www.cs.toronto.edu/~kriz/cifar-10-python.tar.gz",
                "c58f30108f718f92721af3b95e74349a",
            ),
        ),
    ),
    Benchmark(
        name="cifar100",
        title="CIFAR-100",
        classes=100,
        splits={OFFICIAL: (50_000, 10_000)},
        folders=("cifar-100-python",),
        downloads=(
            Download(
                "https://www.cs.toronto.edu/~kriz/cifar-100-python.tar.gz",
                "eb9058c3a382ffc7106e4002c42a8d85",
            ),
        ),
    ),
    Benchmark(
        name="imagenet-r",
        title="ImageNet-R",
        classes=200,
        splits={PILOT: (24_000, 6_000)},
        downloads=(
            Download(
                "https://people.eecs.berkeley.edu/~hendrycks/imagenet-r.tar",
                "a61312130a589d0ca1a8fca1f2bd3337",
            ),
        ),
        pilot=PilotArchive(
            "imagenet-r.zip",
            "1SG4TbiL8_DooekztyCVK8mPmfhMo8fkR",
            "730aa3fb9c7d2ec0b6381c6b23040681",
        ),
    ),
    Benchmark(
        name="imagenet-a",
        title="ImageNet-A",
        classes=200,
        splits={PILOT: (5_981, 1_519)},
        downloads=(
            Download(
                "https://people.eecs.berkeley.edu/~hendrycks/imagenet-a.tar",
                "c3e55429088dc681f30d81f4726b6595",
            ),
        ),
        pilot=PilotArchive(
            "ina.zip", "19l52ua_vvTtttgVRziCZJjal0TPE9f2p", "7f4aaf0b1532b7a0bd670822c152d3c5"
        ),
    ),
    Benchmark(
        name="cars",
        title="Stanford Cars",
        classes=196,
        splits={OFFICIAL: (8_144, 8_041)},
        folders=("stanford_cars", "car_data"),
        by_hand="the Parquet files of the Hugging Face dataset tanganke/stanford_cars, or "
        "torchvision's stanford_cars folder (cars_train/, cars_test/, devkit/ and "
        "cars_test_annos_withlabels.mat)",
        checksums={
            "cars_train.tgz": "065e5b463ae28d29e77c1b4b166cfe61",
            "cars_test.tgz": "4ce7ebf6a94d07f1952d94dd34c4d501",
            "cars_test_annos_withlabels.mat": "b0a2b23655a3edd16d84508592a98d10",
        },
    ),
    Benchmark(
        name="cub",
        title="CUB-200-2011",
        classes=200,
        splits={OFFICIAL: (5_994, 5_794), PILOT: (9_430, 2_358)},
        folders=("CUB_200_2011",),
        downloads=(
            Download(
                "https://data.caltech.edu/records/65de6-vp158/files/CUB_200_2011.tgz",
                "97eceeb196236b17998738112f37df78",
            ),
        ),
        pilot=PilotArchive(
            "cub.zip", "1XbUpnWpJPnItt5zQ6sHJnsjPncnNLvWb", "85e342a2d5f941e740193602057df7a5"
        ),
    ),
    Benchmark(
        name="omnibenchmark",
        title="OmniBenchmark",
        classes=300,
        splits={PILOT: (89_697, 5_985)},
        pilot=PilotArchive(
            "omnibenchmark.zip",
            "1AbCP3zBMtv_TDXJypOCnOgX8hJmvJm3u",
            "f1c30808a707f9197c6c811ea52e5cbb",
        ),
    ),
    Benchmark(
        name="tiny-imagenet",
        title="TinyImageNet",
        classes=200,
        splits={OFFICIAL: (100_000, 10_000)},
        folders=("tiny-imagenet-200",),
        downloads=(
            Download(
                "http://cs231n.stanford.edu/tiny-imagenet-200.zip",
                "90528d7ca1a48142e341f4ef8d21d0de",
            ),
        ),
    ),
    Benchmark(
        name="imagenet-subset",
        title="ImageNet-Subset",
        classes=100,
        splits={OFFICIAL: (129_000, 5_000)},  # roughly: this split is known by its classes
        folders=("seed_1993_subset_100_imagenet",),
        by_hand="ILSVRC 2012 from image-net.org as train/<wnid>/ and val/<wnid>/ (orch picks the "
        "100 classes), or the Kaggle dataset arjunashok33/imagenet-subset-for-inc-learn",
    ),
    Benchmark(
        name="domainnet",
        title="DomainNet",
        classes=345,
        splits={OFFICIAL: (409_832, 176_743)},
        folders=("DomainNet",),
        downloads=tuple(Download(f"{_VISDA}/{file}", md5) for file, md5 in _DOMAINNET.items()),
    ),
)

BENCHMARKS = {benchmark.name: benchmark for benchmark in _ALL}


def dataset_name(typed: str, known: Collection[str], kind: str = "dataset") -> str:
    """The one known name that this spells, as papers do: CIFAR-100, ImageNet_R, Stanford Cars."""
    if typed in known:
        return typed
    titles = {name: benchmark.title for name, benchmark in BENCHMARKS.items()}
    same = [name for name in known if _bare(typed) in (_bare(name), _bare(titles.get(name, name)))]
    if len(same) != 1:
        raise InputError(unknown(kind, typed, known))
    return same[0]


def _bare(name: str) -> str:
    return re.sub("[-_ ]", "", name.lower())

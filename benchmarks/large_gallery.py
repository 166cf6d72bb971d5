"""The default `identify` among 1,000 people: python benchmarks/large_gallery.py DATA

Half of each set's people are enrolled, with up to three ears, and the other half are the strangers. People of LFW, whom
the embedder was trained on, fill the gallery up.
"""

import sys

import numpy as np
from measuring import print_header, print_row

import earkit
from earkit.core.images import read_image
from earkit.core.template import Template
from earkit.data.datasets import open_dataset
from earkit.evaluation.spoiling import SPOILINGS
from earkit.gallery.templates import Templates

PEOPLE = 1000
PROBES = 150
SETS = {
    "AWE": "awe,source=awe.zip",
    "`portraits`": "ear_identities,source=portraits.zip",
    "AMI": "ami,source=ami.zip",
    "IIT Delhi": "iitd,source=iitd.zip",
    "`phone`": "ear_identities,source=phone.zip",
    "London": "london,source=london",
}
SPOILED = ("blurred by 4 %", "blurred by 8 %", "shrunk to 14 px", "grey", "8 % of the light")


def crops_by_person(spec: str, data: str) -> list[list[np.ndarray]]:
    people: dict[bytes, list[np.ndarray]] = {}
    for example in open_dataset(spec, "validation", data).examples().take(2500).as_numpy_iterator():
        people.setdefault(example["subject"], []).append(read_image(example["image"]))
    return list(people.values())


def embedded(crops: list[np.ndarray]) -> Template:
    return Template.of([earkit.embed(crop, cropped=True).ears[0] for crop in crops])


def main(data: str) -> None:
    sets = {name: crops_by_person(spec, data) for name, spec in SETS.items()}
    enrolled, returning = [], {name: [] for name in sets}
    for name, people in sets.items():
        for crops in people[::2]:
            count = min(3, len(crops) - 1)
            returning[name] += [(len(enrolled), crop) for crop in crops[count:]]
            enrolled.append(crops[:count])
    enrolled += [crops[:3] for crops in crops_by_person("lfw_ears,source=lfw", data)[: PEOPLE - len(enrolled)]]
    owners = [person for person, crops in enumerate(enrolled) for _ in crops]
    gallery = Templates(owners, embedded([crop for crops in enrolled for crop in crops]))
    calibration = earkit.load().calibration

    print_header(f"among {len(enrolled):,} people", "named rightly", "strangers named", "spoiled strangers, at worst")
    for name, people in sets.items():
        truth, crops = zip(*returning[name], strict=True)
        matches = gallery.search(embedded(list(crops)), calibration)
        right = matches.named & (gallery.names[matches.people[:, 0]] == truth)
        strangers = [crop for crops in people[1::2] for crop in crops]
        sharp = gallery.search(embedded(strangers), calibration).named.mean()
        some = strangers[:: len(strangers) // PROBES + 1]
        spoiled = [
            gallery.search(embedded(list(map(SPOILINGS[kind], some))), calibration).named.mean() for kind in SPOILED
        ]
        print_row(name, f"{right.mean():.1%}", f"{sharp:.1%}", f"{max(spoiled):.1%}")


if __name__ == "__main__":
    main(sys.argv[1])

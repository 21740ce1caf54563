"""python -m polysnap.training.rgbd {fcm-eccl,fusion} RGBD_SET... --photos PHOTO_SET --out FILE

The shipped files are `fcm_eccl.safetensors` and `depth_fusion.safetensors`, in the package's `weights` folder.
"""

import argparse
from itertools import islice
from pathlib import Path

from polysnap.nn.process import tune_process
from polysnap.rgbd.logistic import write_coefficients
from polysnap.training.rgbd import fusion_fit, similarity_fit
from polysnap.training.rgbd.frames import coco_frames

PHOTOS = 120

parser = argparse.ArgumentParser(usage=__doc__)
parser.add_argument("model", choices=["fcm-eccl", "fusion"])
parser.add_argument("rgbd_sets", type=Path, nargs="+")
parser.add_argument("--photos", type=Path, required=True, help="A COCO folder with no depth.")
parser.add_argument("--out", type=Path, required=True)
parser.add_argument("--frames", type=int, help="How many to draw.")
parser.add_argument("--steps", type=int, default=3000, help="Of the fusion's training.")
parser.add_argument("--weights", type=Path, help="The mask network whose mistakes the fusion learns from.")
arguments = parser.parse_args()

tune_process()
photos = list(islice(coco_frames(arguments.photos), PHOTOS))
real = [frame for folder in arguments.rgbd_sets for frame in coco_frames(folder)]
if arguments.model == "fusion":
    fusion_fit.fit(real, photos, arguments.weights, arguments.frames or 800, arguments.steps).save(arguments.out)
else:
    write_coefficients(similarity_fit.fit(real, photos, arguments.frames or similarity_fit.SCENES), arguments.out)

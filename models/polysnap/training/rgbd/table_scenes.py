"""Ray-cast table scenes with exact masks, for fitting and testing. `sensor.py` spoils their depth."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

from polysnap.rgbd.arrays import Floats, Indices, blur, dot, unit

SIZE = (320, 240)
LIMBS = (0, 0, 0, 0, 0, 0, 1, 1, 3)
Picture = NDArray[np.uint8]
Kind = Literal["box", "can", "ball", "cup", "bowl"]


@dataclass(frozen=True, eq=False)
class Solid:
    """In metres, with z up and the table top at z = 0. `turn` is Euler angles in degrees about x, y and z."""

    kind: Kind
    centre: tuple[float, float, float]
    half_size: tuple[float, float, float]
    texture: Picture
    turn: tuple[float, float, float] = (0, 0, 0)
    limbs: tuple["Solid", ...] = ()
    """More solids of the same object, such as a handle or a neck."""


@dataclass(frozen=True, eq=False)
class Rendering:
    rgb: Picture
    depth: Floats
    owner: Indices
    """The index of the object at each pixel, or -1."""
    facing: Floats
    """The cosine between the surface's normal and the line of sight."""


def plain(*rgb: float) -> Picture:
    return np.full((2, 2, 3), rgb, np.uint8)


def render(
    objects: Sequence[Solid], room: Sequence[Solid], pitch: float = 45, distance: float = 0.8, focal: float = 1.0
) -> Rendering:
    """The camera looks down at the origin by `pitch` degrees. `focal` is in picture widths."""
    camera = Rotation.from_euler("x", -90 - pitch, degrees=True).as_matrix()
    eye = np.array([0, 0, 0.04]) - distance * camera[:, 2]
    y, x = np.indices(SIZE[::-1]) + 0.5
    rays = np.dstack([x - SIZE[0] / 2, y - SIZE[1] / 2, np.full_like(x, focal * SIZE[0])]) / (focal * SIZE[0])
    rays = rays.reshape(-1, 3) @ camera.T
    sight = unit(rays)
    depth, owner = np.full(len(rays), 20.0), np.full(len(rays), -1)
    colour, normals = np.full(rays.shape, 128.0), -sight
    for index, solid in [(i, part) for i, whole in enumerate([*objects, *room]) for part in (whole, *whole.limbs)]:
        to_centre, radius = solid.centre - eye, np.linalg.norm(solid.half_size)
        aimed = np.flatnonzero(to_centre @ to_centre - (sight @ to_centre) ** 2 < radius**2)
        to_local = Rotation.from_euler("xyz", solid.turn, degrees=True).as_matrix() / solid.half_size
        start, along = -to_centre @ to_local, rays[aimed] @ to_local + 1e-12
        reach = _cast(solid.kind, start, along)
        seen = reach < depth[aimed]
        hit, points = aimed[seen], start + reach[seen, None] * along[seen]
        depth[hit], owner[hit] = reach[seen], index if index < len(objects) else -1
        normals[hit] = unit(_normals(solid.kind, points) @ to_local.T)
        across, down = (points @ [[0.3, 0.19], [0.19, -0.15], [0, -0.15]] + 0.5).T * [
            [solid.texture.shape[1]],
            [solid.texture.shape[0]],
        ]
        colour[hit] = solid.texture[down.astype(int), across.astype(int)]
    facing = dot(normals, sight)
    light = 0.72 + 0.33 * (-np.sign(facing)[:, None] * normals @ unit(np.array([0.5, -0.4, 0.8])))
    owner = owner.reshape(x.shape)
    shadow = 1 - 0.6 * np.roll(blur(owner >= 0, 5), (3, -3), (0, 1)) * (owner < 0)
    rgb = blur((colour * light[:, None]).reshape(*x.shape, 3) * shadow[..., None], 0.6).clip(0, 255).astype(np.uint8)
    return Rendering(rgb, depth.reshape(x.shape).astype(np.float32), owner, np.abs(facing).reshape(x.shape))


def _cast(kind: Kind, start: Floats, along: Floats) -> Floats:
    """How far each ray goes to the solid that fills the cube from -1 to 1; infinite if it misses."""
    low, high = (-np.sign(along) - start) / along, (np.sign(along) - start) / along
    if kind == "box":
        enter, leave = low.max(axis=1), high.min(axis=1)
        return np.where((enter < leave) & (enter > 0), enter, np.inf)
    squeeze = {"ball": (1, 1, 1), "bowl": (1, 1, 0.5)}.get(kind, (1, 1, 0))
    origin, direction = (start - (0, 0, kind == "bowl")) * squeeze, along * squeeze
    a, b = dot(direction, direction), direction @ origin
    square = b**2 - a * (origin @ origin - 1)
    front, back = ((-b + sign * np.sqrt(np.abs(square))) / a for sign in (-1, 1))
    enter, leave = np.maximum(front, low[:, 2]), np.minimum(back, high[:, 2])
    through_opening = (kind in ("cup", "bowl")) & (low[:, 2] > front)
    return np.where((square > 0) & (enter < leave), np.where(through_opening, leave - 1e-3, enter), np.inf)


def _normals(kind: Kind, points: Floats) -> Floats:
    if kind == "box":
        return np.asarray(points * (np.abs(points) > 0.9999))
    if kind in ("can", "cup"):
        return np.where(np.abs(points[:, 2:]) > 0.97, (0.0, 0.0, 1.0), points * (1, 1, 0))
    return np.asarray((points - (0, 0, 1)) * (1, 1, 0.25)) if kind == "bowl" else points


def random_scene(random: np.random.Generator, photos: Sequence[Picture]) -> tuple[Rendering, Rendering]:
    """Objects that touch, stack and hide one another, and the same scene without the last of them."""
    objects: list[Solid] = []
    footprints: list[tuple[Floats, float]] = []
    spread = random.uniform(0.08, 0.22)
    for _ in range(random.integers(3, 11)):
        solid = _random_solid(random, photos)
        bases = [each for each in objects if each.kind in ("box", "can") and not each.turn[0] and each.centre[2] < 0.1]
        if bases and random.random() < 0.25:
            base = bases[random.integers(len(bases))]
            place, floor = base.centre[:2] + random.normal(0, 0.015, 2), base.centre[2] + base.half_size[2]
        else:
            place, floor, radius = random.uniform(-spread, spread, 2), 0, float(np.mean(solid.half_size[:2]))
            while any(np.linalg.norm(place - other) < radius + size for other, size in footprints):
                place += random.normal(0, 0.015, 2)
            footprints.append((place, radius))
        solid = replace(solid, centre=(place[0], place[1], floor + solid.centre[2]))
        objects.append(replace(solid, limbs=tuple(_random_limb(random, solid) for _ in range(random.choice(LIMBS)))))
    room = _random_room(random, photos)
    focal = random.uniform(0.75, 1.7)
    camera = random.uniform(15, 70), focal * random.uniform(0.45, 1.1), focal
    return render(objects, room, *camera), render(objects[:-1], room, *camera)


def _random_solid(random: np.random.Generator, photos: Sequence[Picture]) -> Solid:
    kinds: list[Kind] = ["box", "box", "box", "box", "can", "can", "can", "ball", "cup", "bowl"]
    kind, radius = kinds[random.integers(len(kinds))], random.uniform(0.025, 0.06)
    half_sizes: dict[Kind, Iterable[float]] = {
        "box": random.permutation(random.uniform([0.01, 0.03, 0.04], [0.04, 0.08, 0.12])),
        "can": (radius, radius, random.uniform(0.015, 0.12)),
        "ball": random.uniform([0.02, 0.02, 0.02], [0.05, 0.1, 0.06]),
        "cup": (radius + 0.01, radius + 0.01, random.uniform(0.035, 0.06)),
        "bowl": (radius + 0.04, radius + 0.04, random.uniform(0.025, 0.04)),
    }
    x, y, z = half_sizes[kind]
    lying = kind == "can" and random.random() < 0.2
    tilt = 90 if lying else random.uniform(0, 35) * (kind == "box" and random.random() < 0.15)
    texture = _random_texture(random, photos, 0.3 if kind in ("box", "can") else 0.7)
    return Solid(kind, (0, 0, y if lying else z), (x, y, z), texture, (tilt, 0, random.uniform(0, 180)))


def _random_limb(random: np.random.Generator, body: Solid) -> Solid:
    on_body = unit(random.normal((0, 0, 0.5), 1)) * body.half_size
    x, y, z = body.centre + Rotation.from_euler("xyz", body.turn, degrees=True).apply(on_body)
    radius, half_length = random.uniform([0.008, 0.025], [0.025, 0.06])
    turn = (random.choice([0, 60, 90]), 0, random.uniform(0, 180))
    return Solid(
        "can" if random.random() < 0.6 else "ball", (x, y, z), (radius, radius, half_length), body.texture, turn
    )


def _random_room(random: np.random.Generator, photos: Sequence[Picture]) -> list[Solid]:
    width, length = random.uniform(0.35, 0.9, 2)
    turn = (0, 0, random.uniform(-40, 40))
    room = [
        Solid("box", (0, 0, -0.02), (width, length, 0.02), _random_texture(random, photos, 0.7), turn),
        Solid("box", (0, 0, -0.8), (5, 5, 0.02), _random_texture(random, photos, 0.5)),
        Solid("box", (0, random.uniform(0.5, 2.5), 0), (3, 0.02, 2), _random_texture(random, photos, 0.5), turn),
    ]
    for x, y in random.uniform([-1, 0.7], [1, 1.6], (random.integers(4), 2)):
        room.append(
            Solid("box", (x, y, -0.4), (0.2, 0.15, random.uniform(0.2, 0.6)), _random_texture(random, photos, 0.4))
        )
    return room


def _random_texture(random: np.random.Generator, photos: Sequence[Picture], plain_share: float) -> Picture:
    photo = photos[int(random.integers(len(photos)))]
    side = int(min(photo.shape[:2]) * random.uniform(0.3, 1))
    top, left = (random.integers(extent - side + 1) for extent in photo.shape[:2])
    patch = cv2.resize(photo[top : top + side, left : left + side], (128, 128), interpolation=cv2.INTER_AREA)
    tint = random.uniform(60, 230) + random.normal(0, random.choice([10, 50]), 3)
    contrast = random.uniform(0, 0.2) if random.random() < plain_share else random.uniform(0.6, 1.4)
    return np.asarray((tint + contrast * (patch - patch.mean(axis=(0, 1)))).clip(0, 255), np.uint8)

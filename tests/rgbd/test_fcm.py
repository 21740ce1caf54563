import numpy as np
import pytest
import skfuzzy

from polysnap.rgbd import fcm
from polysnap.rgbd.scene import cluster_features
from polysnap.rgbd.surface import measure_surface


@pytest.mark.parametrize(("grey", "dimensions"), [(False, 4), (True, 2)])
def test_centres_and_memberships_are_scikit_fuzzys_from_the_same_start(frame, grey, dimensions):
    features = cluster_features(frame.rgb, measure_surface(frame.depth, 320), grey)[:, ::13]
    start = fcm.starting_centres(features, 5)
    expected, memberships, *_ = skfuzzy.cmeans(features, 5, 2, 1e-5, 500, init=fcm.memberships(features, start))
    centres = fcm.fit(features, start, tolerance=1e-6)
    assert centres.shape == (5, dimensions)
    np.testing.assert_allclose(centres, expected, atol=1e-3)
    np.testing.assert_allclose(fcm.memberships(features, centres), memberships, atol=1e-2)


def test_fitting_on_a_sample_moves_under_one_pixel_in_a_hundred(frame):
    features = cluster_features(frame.rgb, measure_surface(frame.depth, 320), grey=False)
    sampled, whole = (fcm.cluster(features, 5, points) for points in (fcm.FIT_SAMPLE, features.shape[1]))
    assert (fcm.memberships(features, sampled).argmax(0) == fcm.memberships(features, whole).argmax(0)).mean() > 0.99


@pytest.mark.parametrize("count", [4, 6, 7])
def test_the_count_comes_from_the_data_unless_set(count):
    random = np.random.default_rng(count)
    blobs = np.unpackbits(np.arange(count, dtype=np.uint8)[None], axis=0)[-3:]
    features = np.repeat(blobs, 300, axis=1) + random.normal(0, 0.03, (3, 300 * count))
    assert len(fcm.cluster(features)) == count
    assert len(fcm.cluster(features, 3)) == 3
    np.testing.assert_array_equal(fcm.cluster(features), fcm.cluster(features))


def test_identical_points_share_the_clusters_evenly():
    features = np.full((4, 100), 0.5, np.float32)
    np.testing.assert_allclose(fcm.memberships(features, fcm.cluster(features, 4)), 0.25)

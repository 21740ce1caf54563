"""Labelling configs as teams have them."""

from pathlib import Path

import yaml

LABEL_STUDIO = Path(__file__).parents[2] / ".venv-label-studio"

SHARED_LABELS = """\
<View>
  <Labels name="label" toName="image">
    <Label value="Object" background="#00a6ed"/>
    <Label value="Person" background="#f6511d"/>
    <Label value="Animal" background="#7fb800"/>
  </Labels>
  <Image name="image" value="$image" zoom="true" zoomControl="true" rotateControl="true"/>
  <Rectangle name="box" toName="image" smart="true" smartOnly="true"/>
  <KeyPoint name="point" toName="image" smart="true" smartOnly="true"/>
  <Polygon name="polygon" toName="image" smart="false"/>
  <Brush name="brush" toName="image" smart="false"/>
</View>
"""
"""Each answer is two results, a shape and its labels. It was the default.xml of 0.1.0."""

ROW_FOR_EACH_TOOL = """\
<View>
  <Image name="image" value="$image" zoom="true" zoomControl="true" rotateControl="true"/>
  <RectangleLabels name="box" toName="image" smart="true" smartOnly="true"><Label value="Object"/></RectangleLabels>
  <KeypointLabels name="point" toName="image" smart="true" smartOnly="true"><Label value="Object"/></KeypointLabels>
  <PolygonLabels name="polygon" toName="image" smart="false"><Label value="Object"/></PolygonLabels>
  <BrushLabels name="brush" toName="image" smart="false"><Label value="Object"/></BrushLabels>
</View>
"""

REPEATER = """\
<View>
  <Repeater on="$pages" indexFlag="{{i}}">
    <Image name="page_{{i}}" value="$pages[{{i}}].url"/>
    <RectangleLabels name="box_{{i}}" toName="page_{{i}}"><Label value="Object"/></RectangleLabels>
  </Repeater>
</View>
"""


def stock_template(start_of_name):
    """One of the installed Label Studio's templates for computer vision."""
    pattern = f"lib/*/site-packages/label_studio/annotation_templates/computer-vision/{start_of_name}*/config.yml"
    (file,) = LABEL_STUDIO.glob(pattern)
    return yaml.safe_load(file.read_text())["config"]

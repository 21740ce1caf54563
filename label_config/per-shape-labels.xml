<View>
  <Image name="image" value="$image" zoom="true" zoomControl="true" rotateControl="true"/>
  <Header value="Box prompts" size="5"/>
  <RectangleLabels name="box" toName="image" smart="true" smartOnly="true">
    <Label value="Object" background="#00a6ed"/>
  </RectangleLabels>
  <Header value="Point prompts" size="5"/>
  <!-- With a capital P here, Label Studio's YOLO export would look for poses and leave the polygons out. -->
  <KeypointLabels name="point" toName="image" smart="true" smartOnly="true">
    <Label value="Object" background="#00a6ed"/>
  </KeypointLabels>
  <Header value="Polygons" size="5"/>
  <PolygonLabels name="polygon" toName="image" smart="false">
    <Label value="Object" background="#00a6ed"/>
  </PolygonLabels>
  <Header value="Brush masks" size="5"/>
  <BrushLabels name="brush" toName="image" smart="false">
    <Label value="Object" background="#00a6ed"/>
  </BrushLabels>
</View>

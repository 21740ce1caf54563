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

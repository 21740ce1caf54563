<View>
  <Labels name="label" toName="image">
    <Label value="Object" background="#00a6ed"/>
  </Labels>
  <Image name="image" value="$image" zoom="true" zoomControl="true" rotateControl="true"/>
  <Rectangle name="box" toName="image" smart="true" smartOnly="true"/>
  <KeyPoint name="point" toName="image" smart="true" smartOnly="true"/>
  <Polygon name="polygon" toName="image" smart="false"/>
</View>

<View>
  <Labels name="label" toName="image">
    <Label value="Object" background="#00a6ed"/>
    <Label value="Part" background="#f6511d"/>
  </Labels>
  <View style="display: flex; gap: 1em; align-items: flex-start">
    <View style="flex: 2; min-width: 0">
      <Image name="image" value="$image" zoom="true" zoomControl="true" rotateControl="true"/>
    </View>
    <View style="flex: 1; min-width: 0">
      <Image name="depth_preview" value="$depth_preview" zoom="false" zoomControl="false"/>
    </View>
  </View>
  <Rectangle name="box" toName="image" smart="true" smartOnly="true"/>
  <KeyPoint name="point" toName="image" smart="true" smartOnly="true"/>
  <Polygon name="polygon" toName="image" smart="false"/>
  <Brush name="brush" toName="image" smart="false"/>
</View>

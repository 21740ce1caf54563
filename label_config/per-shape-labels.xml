<View>
  <!-- Annotators see the first row. Exports need each label in the folded rows too, so list it in all of them. -->
  <Style>
    .polysnap-row:has(~ .polysnap-folded:not([style*=none])) { display: none }
    .polysnap-folded .lsf-label__hotkey { width: 1ch; visibility: hidden }
  </Style>
  <View className="polysnap-row">
    <RectangleLabels name="box" toName="image" smart="true" smartOnly="true">
      <Label value="Object" background="#00a6ed"/>
    </RectangleLabels>
  </View>
  <View className="polysnap-folded" visibleWhen="region-selected" whenTagName="polygon">
    <PolygonLabels name="polygon" toName="image">
      <Label value="Object" background="#00a6ed" hotkey="alt+1"/>
    </PolygonLabels>
  </View>
  <View className="polysnap-folded" visibleWhen="region-selected" whenTagName="brush">
    <BrushLabels name="brush" toName="image" smart="false">
      <Label value="Object" background="#00a6ed" hotkey="alt+shift+1"/>
    </BrushLabels>
  </View>
  <!-- With a capital P here, Label Studio's YOLO export would look for poses and leave the polygons out. -->
  <View className="polysnap-folded" visibleWhen="region-selected" whenTagName="point">
    <KeypointLabels name="point" toName="image" smart="true" smartOnly="true">
      <Label value="Object" background="#00a6ed" hotkey="ctrl+alt+1"/>
    </KeypointLabels>
  </View>
  <Image name="image" value="$image" zoom="true" zoomControl="true" rotateControl="true"/>
</View>

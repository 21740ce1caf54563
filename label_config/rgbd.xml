<View>
  <!-- Annotators see the first row. Exports need each label in the folded rows too, so list it in all of them. -->
  <Style>
    .polysnap-row:has(~ .polysnap-folded:not([style*=none])) { display: none }
    .polysnap-folded .lsf-label__hotkey { width: 1ch; visibility: hidden }
  </Style>
  <View className="polysnap-row">
    <Labels name="label" toName="image">
      <Label value="Object" background="#00a6ed"/>
      <Label value="Part" background="#f6511d"/>
    </Labels>
  </View>
  <View className="polysnap-folded" visibleWhen="region-selected" whenTagName="polygon">
    <PolygonLabels name="polygon" toName="image">
      <Label value="Object" background="#00a6ed" hotkey="alt+1"/>
      <Label value="Part" background="#f6511d" hotkey="alt+2"/>
    </PolygonLabels>
  </View>
  <View className="polysnap-folded" visibleWhen="region-selected" whenTagName="brush">
    <BrushLabels name="brush" toName="image" smart="false">
      <Label value="Object" background="#00a6ed" hotkey="alt+shift+1"/>
      <Label value="Part" background="#f6511d" hotkey="alt+shift+2"/>
    </BrushLabels>
  </View>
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
</View>

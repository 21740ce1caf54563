<View>
  <!-- Annotators see the first row. Exports need each label in the folded rows too, so list it in all of them. -->
  <Style>
    .polysnap-row:has(~ .polysnap-folded:not([style*=none])) { display: none }
    .polysnap-folded .lsf-label__hotkey { width: 1ch; visibility: hidden }
  </Style>
  <View className="polysnap-row">
    <Labels name="label" toName="image">
      <Label value="Object" background="#00a6ed"/>
    </Labels>
  </View>
  <View className="polysnap-folded" visibleWhen="region-selected" whenTagName="polygon">
    <PolygonLabels name="polygon" toName="image">
      <Label value="Object" background="#00a6ed" hotkey="alt+1"/>
    </PolygonLabels>
  </View>
  <Image name="image" value="$image" zoom="true" zoomControl="true" rotateControl="true"/>
  <Rectangle name="box" toName="image" smart="true" smartOnly="true"/>
  <KeyPoint name="point" toName="image" smart="true" smartOnly="true"/>
</View>

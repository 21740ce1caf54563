"""Label Studio's formats: requests, the labelling config, regions and brush masks."""

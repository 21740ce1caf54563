"""What all networks share: devices, precision, layers and stored weights."""

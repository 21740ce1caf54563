"""From the objects that are outlined in some pictures to proposals for the others."""

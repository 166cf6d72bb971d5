"""Finding ears: the three regions, the Faster R-CNN, the ear region filter and its metrics."""

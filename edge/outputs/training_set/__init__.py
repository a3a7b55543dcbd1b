"""Training sets from reviewed surveys: the boxes in each frame, the split, and the COCO and YOLO files."""

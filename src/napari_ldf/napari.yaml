name: napari-ldf
display_name: LDF segmentation

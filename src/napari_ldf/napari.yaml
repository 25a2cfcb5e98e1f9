name: napari-ldf
display_name: LDF segmentation
visibility: public
categories: [Segmentation, Annotation, Measurement]
contributions:
  commands:
    - id: napari-ldf.segment
      title: Segment
      python_name: napari_ldf.gui.widget:SegmentWidget
    - id: napari-ldf.read
      title: Read images with their pixel size, or ImageJ ROIs
      python_name: napari_ldf.gui.reader:get_reader
    - id: napari-ldf.vessels
      title: Vessels under uneven light
      python_name: napari_ldf.samples:open_vessels
    - id: napari-ldf.grains
      title: Grains under uneven light
      python_name: napari_ldf.samples:open_grains
    - id: napari-ldf.shapes
      title: Intricate shapes
      python_name: napari_ldf.samples:open_shapes
    - id: napari-ldf.nuclei_3d
      title: Nuclei (3D, thick slices)
      python_name: napari_ldf.samples:open_nuclei_3d
    - id: napari-ldf.culture
      title: Cells (DAPI, tubulin, GFP)
      python_name: napari_ldf.cell_samples:open_culture
    - id: napari-ldf.coins
      title: Coins
      python_name: napari_ldf.samples:open_coins
    - id: napari-ldf.page
      title: Page
      python_name: napari_ldf.samples:open_page
    - id: napari-ldf.text
      title: Handwriting
      python_name: napari_ldf.samples:open_text
    - id: napari-ldf.retina
      title: Retina (RGB)
      python_name: napari_ldf.samples:open_retina
    - id: napari-ldf.tissue
      title: Stained tissue (RGB)
      python_name: napari_ldf.samples:open_tissue
    - id: napari-ldf.cell
      title: Cell
      python_name: napari_ldf.samples:open_cell
  widgets:
    - command: napari-ldf.segment
      display_name: Segment
  menus:
    napari/layers/segment:
      - command: napari-ldf.segment
  readers:
    - command: napari-ldf.read
      accepts_directories: true
      filename_patterns: [
        "*.tif", "*.tiff", "*.btf", "*.tf8", "*.lsm", "*.stk", "*.svs", "*.ndpi", "*.qptiff",
        "*.nii", "*.nii.gz", "*.nrrd", "*.nhdr", "*.dcm", "*.dicom", "*.ima", "*.zip",
        "*.czi", "*.nd2", "*.lif", "*.mrc", "*.mrcs", "*.rec",
      ]
  sample_data:
    - key: vessels
      display_name: Vessels under uneven light
      command: napari-ldf.vessels
    - key: grains
      display_name: Grains under uneven light
      command: napari-ldf.grains
    - key: shapes
      display_name: Intricate shapes
      command: napari-ldf.shapes
    - key: nuclei_3d
      display_name: Nuclei (3D, thick slices)
      command: napari-ldf.nuclei_3d
    - key: culture
      display_name: Cells (DAPI, tubulin, GFP)
      command: napari-ldf.culture
    - key: coins
      display_name: Coins
      command: napari-ldf.coins
    - key: page
      display_name: Page
      command: napari-ldf.page
    - key: text
      display_name: Handwriting
      command: napari-ldf.text
    - key: retina
      display_name: Retina (RGB)
      command: napari-ldf.retina
    - key: tissue
      display_name: Stained tissue (RGB)
      command: napari-ldf.tissue
    - key: cell
      display_name: Cell
      command: napari-ldf.cell

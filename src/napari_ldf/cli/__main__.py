from napari_ldf.cli import main

raise SystemExit(main())

from drive_il.cli.main import main

raise SystemExit(main())

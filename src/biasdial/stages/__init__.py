"""What each rule of the workflow does. A stage sees its job file, never the whole study."""

"""What is learned, as pure functions of reports and the time. No I/O."""

package proc

// OtherEnd is never known, as macOS lists no files.
func (f File) OtherEnd() string { return "" }

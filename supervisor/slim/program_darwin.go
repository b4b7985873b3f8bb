package slim

func unmapProgram() {}

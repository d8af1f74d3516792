"""The speed tricks: chunk sizes, narrow types, bit packing and threads. No formula lives here."""

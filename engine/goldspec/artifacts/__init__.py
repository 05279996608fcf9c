"""Build artifacts: the manifest and fixture files, their atomic writer, and their reader."""

"""Scenes, road maps and their store on disk."""

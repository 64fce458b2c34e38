"""A folder of images, with a subfolder for each class."""

from labelaudit.io.image_folder.folder import ImageFolderTable

__all__ = ["ImageFolderTable"]

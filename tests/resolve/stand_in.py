"""A stand-in for Resolve's scripting objects, after its API's README. It runs in Python 3.7."""

from pathlib import Path


class Resolve:
    """Also its project manager, project and timeline."""

    def __init__(self, lut_folder, *tracks, version=(20, 1), **settings):
        self.lut_folder, self.tracks, self.version, self.discovered = Path(lut_folder), tracks, version, set()
        self.settings = dict({"colorScienceMode": "davinciYRGB"}, **settings)
        for item in (item for track in tracks for item in track):
            item.resolve = self

    def GetVersion(self):
        return [*self.version, 0, 1, ""]

    def GetProjectManager(self):
        return self

    GetCurrentProject = GetCurrentTimeline = GetProjectManager

    def GetSetting(self, name):
        return self.settings.get(name, "")

    def RefreshLUTList(self):
        self.discovered = set(self.lut_folder.rglob("*.cube"))
        return True

    def GetTrackCount(self, kind):
        return len(self.tracks) if kind == "video" else 0

    def GetIsTrackEnabled(self, kind, index):
        return 1 <= index <= len(self.tracks)

    def GetItemListInTrack(self, kind, index):
        return self.tracks[index - 1] or None


class Item:
    """Also its media pool item and its graph. `luts` and `tools` have an entry for each node."""

    def __init__(self, path, count=1, used=(0, 1), luts=("",), tools=(None,), enabled=True, remote=False):
        self.properties = path and {"File Path": str(path), "Frames": str(count), "Start": "0"}
        self.used, self.luts, self.tools, self.enabled, self.remote = used, list(luts), tools, enabled, remote

    def GetName(self):
        return Path(self.properties["File Path"]).name if self.properties else "Text+"

    def GetClipEnabled(self):
        return self.enabled

    def GetMediaPoolItem(self):
        return self if self.properties else None

    def GetClipProperty(self, name):
        return self.properties[name]

    def GetSourceStartFrame(self):
        return self.used[0]

    def GetSourceEndFrame(self):
        return self.used[1]

    def GetCurrentVersion(self):
        return {"versionName": "Version 1", "versionType": int(self.remote)}

    def GetNodeGraph(self, layer):
        return self if layer == 1 else None

    def GetNumNodes(self):
        return len(self.luts)

    def GetLUT(self, index):
        return dict(enumerate(self.luts, 1))[index]

    def GetToolsInNode(self, index):
        return dict(enumerate(self.tools, 1))[index]

    def SetLUT(self, index, path):
        if not 1 <= index <= len(self.luts) or Path(path) not in self.resolve.discovered:
            return False
        self.luts[index - 1] = str(Path(path).relative_to(self.resolve.lut_folder))
        return True

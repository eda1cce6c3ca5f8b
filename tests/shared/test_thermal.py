import io

import pytest
from PIL import ExifTags, Image

from spanwatch_shared.pictures.photos import decode, read_photo

BAND = "<{0}:BandName>\n <rdf:Seq>\n <rdf:li>{1}</rdf:li></rdf:Seq></{0}:BandName>"


def segment(marker, body):
    return bytes([0xFF, marker]) + (len(body) + 2).to_bytes(2) + body


def thermal(size=(640, 512), name="a.jpg", xmp="", extra=b"", **tags):
    exif = Image.Exif()
    exif.update({ExifTags.Base[tag]: value for tag, value in tags.items()})
    Image.new("L", size, 90).save(file := io.BytesIO(), "JPEG", exif=exif, xmp=xmp.encode(), extra=extra)
    return decode(name, file.getvalue()).thermal


@pytest.mark.parametrize(
    "file",
    [
        {"xmp": 'drone-dji:ImageSource="InfraredCamera"'},
        {"xmp": BAND.format("FLIR", "LWIR")},
        {"xmp": BAND.format("Camera", "LWIR")},
        {"size": (1440, 1080), "extra": segment(0xE1, b"FLIR\0\1\0\0FFF\0")},
        {"size": (600, 400), "extra": segment(0xE2, b"\0\2\0\1IJPEG\0")},
        {"extra": segment(0xE3, bytes(640 * 64)) * 16},
        {"size": (1280, 1024), "extra": segment(0xE3, bytes(640 * 64)) * 16},
        {"size": (1280, 1024), "ImageDescription": "WhiteHot"},
        {"size": (1280, 1024), "Make": "DJI", "Model": "H30T"},
        {"Make": "DJI", "Model": "ZH20T"},
        {"Make": "DJI", "Model": "MAVIC2-ENTERPRISE-ADVANCED"},
        {"size": (640, 480), "Make": "DJI", "Model": "FC2403"},
        {"Make": "Autel Robotics", "Model": "XT709", "ISOSpeedRatings": 100},
        {"size": (320, 240), "Make": "Testo", "Model": "872"},
        {"Make": "Unheard of", "FNumber": 1.0},
        {"name": "DJI_20260504100000_0001_T.MP4#t=0.40"},
    ],
)
def test_thermal_picture_is_known(file):
    assert thermal(**file)


@pytest.mark.parametrize(
    "file",
    [
        {},
        {"size": (256, 192)},
        {"Make": "DJI", "Model": "FC3582"},
        {"Make": "Canon", "Model": "EOS DIGITAL REBEL XT", "FNumber": 1.4, "ISOSpeedRatings": 100},
        {"size": (1920, 1080), "Make": "DJI", "Model": "ZH20N", "FNumber": 1.0},
        {"size": (1024, 768), "Make": "DJI", "Model": "M3T"},
        {"size": (512, 512), "Make": "DJI", "Model": "ZH20T", "ISOSpeedRatings": 100},
        {"Make": "DJI", "Model": "M30T", "xmp": 'drone-dji:ImageSource="ZoomCamera"'},
        {"size": (2048, 1536), "Make": "FLIR Systems AB", "Model": "FLIR E40"},
        {"xmp": BAND.format("Camera", "Red")},
        {"extra": segment(0xE3, bytes(60_000))},
    ],
)
def test_photo_is_not_taken_for_thermal(file):
    assert not thermal(**file)


def test_real_thermal_picture(real_data):
    assert read_photo(real_data / "faults/thermal-xt2.jpg").thermal

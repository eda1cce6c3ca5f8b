"""Photos in colour, with a secret in one corner."""

import cv2
import numpy as np

from spanwatch_cloud.synthetic.concrete import draw_concrete

RUST_AT, SECRET = np.s_[340:380, 430:470], np.s_[:140, :180]
SECRET_MASK = "0,0,20,20"


def rusty(secret=(255, 0, 255), suffix=".png"):
    """Warm concrete of 900 × 700 px, with a crack down its middle and a spot of rust on that."""
    bgr = draw_concrete(0, 900, 700, 1)[..., None] * np.array([0.85, 0.95, 1])
    bgr[RUST_AT] *= [0.45, 0.7, 1.05]
    bgr[SECRET] = secret
    return cv2.imencode(suffix, cv2.convertScaleAbs(bgr))[1].tobytes()


def pixels(content):
    return cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_COLOR).astype(int)


def shows_secret(content):
    blue, green, red = pixels(content).T
    return bool((np.minimum(blue, red) - green > 40).any())

"""What weather, optics and exposure do to a float32 picture."""

import cv2
import numpy as np


def defocused(picture, sigma_px):
    return cv2.GaussianBlur(picture, (0, 0), sigma_px)


def shaken(picture, length_px, degrees=30):
    line = np.zeros((length_px, length_px), np.float32)
    line[length_px // 2] = 1
    line = cv2.warpAffine(line, cv2.getRotationMatrix2D((length_px // 2,) * 2, degrees, 1), line.shape)
    return cv2.filter2D(picture, -1, line / line.sum())


def fogged(picture, visible):
    return picture * visible + (1 - visible) * 205


def noisy(picture, sigma, seed=0):
    return picture + sigma * np.random.default_rng(seed).standard_normal(picture.shape, np.float32)


def as_saved(picture, quality=90):
    gray = np.rint(picture).clip(0, 255).astype(np.uint8)
    return cv2.imdecode(cv2.imencode(".jpg", gray, [cv2.IMWRITE_JPEG_QUALITY, quality])[1], cv2.IMREAD_GRAYSCALE)


SPOILERS = {
    "half as bright": lambda picture: picture / 2,
    "1.4 times as bright": lambda picture: picture * 1.4,
    "defocus 1 px": lambda picture: defocused(picture, 1),
    "defocus 2 px": lambda picture: defocused(picture, 2),
    "defocus 3 px": lambda picture: defocused(picture, 3),
    "defocus 8 px": lambda picture: defocused(picture, 8),
    "defocus 6 px, with noise": lambda picture: noisy(defocused(picture, 6), 2),
    "motion 15 px": lambda picture: shaken(picture, 15),
    "motion 31 px": lambda picture: shaken(picture, 31, 0),
    "fog leaving 30%": lambda picture: fogged(picture, 0.3),
    "fog leaving 10%": lambda picture: fogged(picture, 0.1),
    "night": lambda picture: noisy(picture * 0.07, 3),
    "2.5 times as bright": lambda picture: picture * 2.5,
    "covered, with noise": lambda picture: noisy(picture * 0 + 120, 3),
}

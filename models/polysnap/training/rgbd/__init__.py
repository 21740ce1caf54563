"""Fits what the RGB-D segmenters learn: the coefficients of `fcm-eccl`, and the depth fusion of `auto`."""

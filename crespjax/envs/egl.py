"""Rendering on the GPU that the run was given."""

import ctypes
import os

EGL_CUDA_DEVICE_NV = 0x323A


def follow_cuda_device() -> None:
    """Sets MUJOCO_EGL_DEVICE_ID to CUDA's first visible device, unless the user has set it.

    EGL ignores CUDA_VISIBLE_DEVICES and numbers devices in its own order, so by default every job renders on one GPU.
    """
    if os.environ["MUJOCO_GL"] != "egl" or "MUJOCO_EGL_DEVICE_ID" in os.environ:
        return
    from mujoco.egl import egl_ext

    signature = ctypes.CFUNCTYPE(ctypes.c_uint, ctypes.c_void_p, ctypes.c_int, ctypes.POINTER(ctypes.c_ssize_t))
    query = signature(egl_ext.eglGetProcAddress("eglQueryDeviceAttribEXT"))
    for index, device in enumerate(egl_ext.eglQueryDevicesEXT()):
        ordinal = ctypes.c_ssize_t(-1)
        if query(device, EGL_CUDA_DEVICE_NV, ctypes.byref(ordinal)) and ordinal.value == 0:
            os.environ["MUJOCO_EGL_DEVICE_ID"] = str(index)
            break
    egl_ext.eglGetError()  # Clears the error left by devices that are not CUDA's.

"""Starting OpenGL in this process, on the GPU that the run was given."""

import contextlib
import ctypes
import functools
import os
from collections.abc import Iterator

from crespjax.errors import RenderingError
from crespjax.system.installation import require_suite

EGL_CUDA_DEVICE_NV = 0x323A
DEVICE = "MUJOCO_EGL_DEVICE_ID"


@functools.cache
def start_opengl() -> None:
    """Under the backend that MUJOCO_GL names."""
    require_suite()
    try:
        with _on_cuda_device():
            from dm_control import _render  # Which opens its display.

        context = _render.Renderer(max_width=1, max_height=1)
        with context.make_current() as gl:
            from OpenGL import GL

            if not gl.call(GL.glGetString, GL.GL_RENDERER):  # GLFW only warns when it has no display.
                raise RuntimeError("it gave no context")
        context.free()
    except Exception as error:  # Each backend fails in its own way.
        raise RenderingError(f"{type(error).__name__}: {error}") from error


@contextlib.contextmanager
def _on_cuda_device() -> Iterator[None]:
    """Points dm_control to CUDA's first visible device, unless the user has chosen one.

    dm_control numbers devices in EGL's order, which ignores CUDA_VISIBLE_DEVICES. `mujoco.egl`, which Gymnasium uses,
    reads the same variable in CUDA's order, and is right without it. So the variable must not outlast this.
    """
    index = _cuda_device() if os.environ["MUJOCO_GL"] == "egl" and DEVICE not in os.environ else None
    with contextlib.ExitStack() as stack:
        if index is not None:
            os.environ[DEVICE] = str(index)
            stack.callback(os.environ.pop, DEVICE)
        yield


def _cuda_device() -> int | None:
    from mujoco.egl import egl_ext

    signature = ctypes.CFUNCTYPE(ctypes.c_uint, ctypes.c_void_p, ctypes.c_int, ctypes.POINTER(ctypes.c_ssize_t))
    query = signature(egl_ext.eglGetProcAddress("eglQueryDeviceAttribEXT"))
    found = None
    for index, device in enumerate(egl_ext.eglQueryDevicesEXT()):
        ordinal = ctypes.c_ssize_t(-1)
        if query(device, EGL_CUDA_DEVICE_NV, ctypes.byref(ordinal)) and ordinal.value == 0:
            found = index
            break
    egl_ext.eglGetError()  # Clears the error left by devices that are not CUDA's.
    return found

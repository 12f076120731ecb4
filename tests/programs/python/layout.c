/* Prints each entry of the shim's table that differs from this Python's headers. */
#if __has_include(<Python.h>)
#define Py_BUILD_CORE
#include <Python.h>
#include <frameobject.h>
#include <stddef.h>
#if PY_MINOR_VERSION >= 14
#include <internal/pycore_interpframe_structs.h>
#elif PY_MINOR_VERSION >= 11
#include <internal/pycore_frame.h>
#endif

#include "python/layouts.h"

#define SAME(ours, theirs) ((size_t)(ours) == (size_t)(theirs) || printf("%s is %zu\n", #ours, (size_t)(theirs)))
#define FIELD(ours, type, field) SAME(ours, offsetof(type, field))
#define STATE(field) *(unsigned char *)&(PyASCIIObject){.state.field = 1}.state

int main(void) {
    struct layout layout = layout_of(PY_MINOR_VERSION);
    FIELD(OBJECT_TYPE, PyObject, ob_type);
    FIELD(OBJECT_LENGTH, PyVarObject, ob_size);
    FIELD(OBJECT_LENGTH, PyASCIIObject, length);
    FIELD(BYTES_DATA, PyBytesObject, ob_sval);
    FIELD(STRING_STATE, PyASCIIObject, state);
    FIELD(TYPE_BASIC_SIZE, PyTypeObject, tp_basicsize);
    FIELD(TYPE_DEALLOC, PyTypeObject, tp_dealloc);
    SAME(1 << STRING_WIDTH_SHIFT, STATE(kind));
    SAME(STRING_IS_COMPACT, STATE(compact));
    SAME(STRING_IS_ASCII, STATE(ascii));
    SAME(layout.string.ascii_data, sizeof(PyASCIIObject));
    SAME(layout.string.data, sizeof(PyCompactUnicodeObject));
    FIELD(layout.string.data, PyUnicodeObject, data);
    FIELD(layout.code.file, PyCodeObject, co_filename);
    FIELD(layout.code.first_line, PyCodeObject, co_firstlineno);
    FIELD(layout.code.line_table, PyCodeObject, co_linetable);
#if PY_MINOR_VERSION == 10
    FIELD(layout.thread.frame, PyThreadState, frame);
    FIELD(layout.thread.cframe, PyThreadState, cframe);
    FIELD(layout.cframe.previous, CFrame, previous);
    FIELD(layout.frame.code, PyFrameObject, f_code);
    FIELD(layout.frame.previous, PyFrameObject, f_back);
    FIELD(layout.frame.instruction, PyFrameObject, f_lasti);
    FIELD(layout.code.name, PyCodeObject, co_name);
    SAME(layout.code.size, sizeof(PyCodeObject));
#else
    FIELD(layout.frame.previous, _PyInterpreterFrame, previous);
    FIELD(layout.code.name, PyCodeObject, co_qualname);
    FIELD(layout.code.first_traceable, PyCodeObject, _co_firsttraceable);
    FIELD(layout.code.size, PyCodeObject, co_code_adaptive);
#endif
#if PY_MINOR_VERSION == 11 || PY_MINOR_VERSION == 12
    FIELD(layout.thread.cframe, PyThreadState, cframe);
    FIELD(layout.cframe.frame, _PyCFrame, current_frame);
    FIELD(layout.cframe.previous, _PyCFrame, previous);
    FIELD(layout.frame.code, _PyInterpreterFrame, f_code);
    FIELD(layout.frame.instruction, _PyInterpreterFrame, prev_instr);
#elif PY_MINOR_VERSION >= 13
    FIELD(layout.thread.frame, PyThreadState, current_frame);
    FIELD(layout.frame.code, _PyInterpreterFrame, f_executable);
    FIELD(layout.frame.instruction, _PyInterpreterFrame, instr_ptr);
#endif
#if PY_MINOR_VERSION >= 12
    FIELD(layout.frame.owner, _PyInterpreterFrame, owner);
    SAME(FIRST_ENTRY_OWNER, FRAME_OWNED_BY_FRAME_OBJECT + 1);
#endif
#if PY_MINOR_VERSION <= 12
    SAME(offsetof(PyThreadState, root_cframe) < LARGEST_THREAD_STATE, 1);
#endif
    puts("checked");
    return 0;
}
#endif

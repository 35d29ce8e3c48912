// Compiles a cell in one pass, with its last expression turned into its value. A short cell that
// comes again, as in a host's loop over inputs, is not compiled again.
#include "guest.h"
// These need Python.h first.
#include <internal/pycore_ast.h>
#include <internal/pycore_compile.h>
#include <internal/pycore_parser.h>
#include <internal/pycore_pyarena.h>
#include <internal/pycore_runtime.h>

#define LOCATION_OF(node) \
  (node)->lineno, (node)->col_offset, (node)->end_lineno, (node)->end_col_offset

/// The `from __future__` imports of earlier cells.
static int future_flags;
/// The name of the cell or script that is being compiled.
static PyObject* compiling;
static bool has_warned;

typedef struct {
  PyObject* source;
  PyObject* keeper;
  int future_flags;
  PyCodeObject* code;
} compiled_cell;

// No literal in a cell this short has more digits than `sys.set_int_max_str_digits` may forbid.
enum { KEPT_CELLS = 4, LONGEST_KEPT_CELL = 600 };
static compiled_cell kept[KEPT_CELLS];
static unsigned kept_count;
static compiled_cell ahead;

// The parser warns through this one, and the code generator through the next.
int __real_PyErr_WarnExplicitObject(PyObject*, PyObject*, PyObject*, int, PyObject*, PyObject*);
int __wrap_PyErr_WarnExplicitObject(PyObject* category, PyObject* message, PyObject* filename,
                                    int line, PyObject* module, PyObject* registry) {
  has_warned = true;
  return __real_PyErr_WarnExplicitObject(category, message, filename, line, module, registry);
}

int __real__PyErr_WarnExplicitObjectWithContext(PyObject*, PyObject*, PyObject*, int);
int __wrap__PyErr_WarnExplicitObjectWithContext(PyObject* category, PyObject* message,
                                                PyObject* filename, int line) {
  has_warned = true;
  return __real__PyErr_WarnExplicitObjectWithContext(category, message, filename, line);
}

// Each cell has a new name, and each interned text uses up a place in one large table. Once that
// has been rebuilt, all of it differs from the image, and so is in every snapshot.
void __real__PyUnicode_InternMortal(PyInterpreterState*, PyObject**);
void __wrap__PyUnicode_InternMortal(PyInterpreterState* interpreter, PyObject** text) {
  if (*text != compiling) {
    __real__PyUnicode_InternMortal(interpreter, text);
  }
}

// The code generator takes far more stack for each level of the tree than other recursion does.
PyCodeObject* __real__PyAST_Compile(mod_ty, PyObject*, PyCompilerFlags*, int, PyArena*);
PyCodeObject* __wrap__PyAST_Compile(mod_ty module, PyObject* filename, PyCompilerFlags* flags,
                                    int optimize, PyArena* arena) {
  enum { BYTES_PER_LEVEL = 2600 };
  PyThreadState* state = PyThreadState_Get();
  int withheld = Py_MAX(state->c_recursion_remaining - (int)(stack_left() / BYTES_PER_LEVEL), 0);
  state->c_recursion_remaining -= withheld;
  PyCodeObject* code = __real__PyAST_Compile(module, filename, flags, optimize, arena);
  state->c_recursion_remaining += withheld;
  return code;
}

// Rewrites a final `expression` as `<keeper>.value = expression`. With the keeper as a constant of
// the code, no name of ours enters the user's namespace.
static bool keep_last_value(mod_ty module, PyObject* keeper, PyArena* arena) {
  asdl_stmt_seq* body = module->v.Module.body;
  Py_ssize_t count = asdl_seq_LEN(body);
  stmt_ty last = count > 0 ? asdl_seq_GET(body, count - 1) : NULL;
  if (!last || last->kind != Expr_kind) {
    return true;
  }

  expr_ty owner = _PyAST_Constant(keeper, NULL, LOCATION_OF(last), arena);
  if (!owner) {
    return false;
  }
  expr_ty target = _PyAST_Attribute(owner, &_Py_ID(value), Store, LOCATION_OF(last), arena);
  asdl_expr_seq* targets = _Py_asdl_expr_seq_new(1, arena);
  if (!target || !targets) {
    return false;
  }
  asdl_seq_SET(targets, 0, target);
  stmt_ty assignment = _PyAST_Assign(targets, last->v.Expr.value, NULL, LOCATION_OF(last), arena);
  asdl_seq_SET(body, count - 1, assignment);
  return assignment != NULL;
}

static PyObject* compile_anew(PyObject* source, PyObject* filename, bool is_script,
                              PyObject* keeper) {
  const char* text = PyBytes_AS_STRING(source);
  if ((Py_ssize_t)strlen(text) != PyBytes_GET_SIZE(source)) {
    return PyErr_Format(PyExc_SyntaxError, "source code cannot contain null bytes");
  }
  PyCompilerFlags flags = _PyCompilerFlags_INIT;
  flags.cf_flags = PyCF_ALLOW_TOP_LEVEL_AWAIT;
  if (!is_script) {
    flags.cf_flags |= PyCF_IGNORE_COOKIE | future_flags;
  }

  PyArena* arena = _PyArena_New();
  if (!arena) {
    return NULL;
  }
  compiling = filename;
  mod_ty module = _PyParser_ASTFromString(text, filename, Py_file_input, &flags, arena);
  PyCodeObject* code = NULL;
  if (module && (!keeper || keep_last_value(module, keeper, arena))) {
    code = _PyAST_Compile(module, filename, &flags, -1, arena);
  }
  compiling = NULL;
  _PyArena_Free(arena);
  if (code && (code->co_flags & PyCF_MASK)) {
    future_flags |= code->co_flags & PyCF_MASK;
  }
  return (PyObject*)code;
}

bool defines_code(const PyCodeObject* code) {
  for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(code->co_consts); i++) {
    if (PyCode_Check(PyTuple_GET_ITEM(code->co_consts, i))) {
      return true;
    }
  }
  return false;
}

static bool is_cell(const compiled_cell* cell, PyObject* source, PyObject* keeper) {
  Py_ssize_t size = PyBytes_GET_SIZE(source);
  return cell->code && cell->keeper == keeper && PyBytes_GET_SIZE(cell->source) == size &&
         memcmp(PyBytes_AS_STRING(cell->source), PyBytes_AS_STRING(source), size) == 0;
}

static void forget(compiled_cell* cell) {
  Py_CLEAR(cell->source);
  Py_CLEAR(cell->code);
}

static void keep(compiled_cell* cell, PyObject* source, PyObject* keeper, PyObject* code) {
  forget(cell);
  *cell = (compiled_cell){Py_NewRef(source), keeper, future_flags, (PyCodeObject*)Py_NewRef(code)};
}

static PyObject* find_compiled(PyObject* source, PyObject* filename, PyObject* keeper) {
  if (ahead.code) {
    bool fits = is_cell(&ahead, source, keeper) &&
                PyUnicode_Compare(ahead.code->co_filename, filename) == 0;
    PyObject* code = fits ? Py_NewRef(ahead.code) : NULL;
    forget(&ahead);
    return code;
  }
  for (compiled_cell* cell = kept; cell < kept + KEPT_CELLS; cell++) {
    // Code that a traceback or a frame still holds must keep the name of its own cell.
    if (is_cell(cell, source, keeper) && cell->future_flags == future_flags &&
        Py_REFCNT(cell->code) == 1) {
      Py_SETREF(cell->code->co_filename, Py_NewRef(filename));
      return Py_NewRef(cell->code);
    }
  }
  return NULL;
}

PyObject* compile_source(PyObject* source, PyObject* filename, bool is_script, PyObject* keeper) {
  PyObject* code = is_script ? NULL : find_compiled(source, filename, keeper);
  if (code) {
    return code;
  }
  has_warned = false;
  code = compile_anew(source, filename, is_script, keeper);
  // Warnings must be given each time.
  if (code && !is_script && !has_warned && PyBytes_GET_SIZE(source) <= LONGEST_KEPT_CELL &&
      !defines_code((PyCodeObject*)code)) {
    keep(&kept[kept_count++ % KEPT_CELLS], source, keeper, code);
  }
  return code;
}

bool compile_ahead(PyObject* source, PyObject* filename, PyObject* keeper) {
  OWNED code = compile_anew(source, filename, false, keeper);
  if (code) {
    keep(&ahead, source, keeper, code);
  }
  return code != NULL;
}

void forget_compiled_cells(void) {
  for (compiled_cell* cell = kept; cell < kept + KEPT_CELLS; cell++) {
    forget(cell);
  }
}

#include <laggard/recorder.h>
#include <nanobind/nanobind.h>

#include <string_view>
#include <utility>

namespace {

namespace nb = nanobind;

laggard_name intern_text(nb::handle text, laggard_kind kind) {
  Py_ssize_t length = 0;
  const char* bytes = PyUnicode_AsUTF8AndSize(text.ptr(), &length);
  if (bytes != nullptr) return laggard_intern(bytes, length, kind);
  PyErr_Clear();  // A lone surrogate, as in an undecodable file name.
  const auto escaped =
      nb::steal<nb::bytes>(PyUnicode_AsEncodedString(text.ptr(), "utf-8", "backslashreplace"));
  if (!escaped.is_valid()) throw nb::python_error();
  return laggard_intern(escaped.c_str(), escaped.size(), kind);
}

laggard_kind parse_span_kind(nb::handle name) {
  static constexpr std::pair<const char*, laggard_kind> kKinds[] = {{"auto", LAGGARD_KIND_AUTO},
                                                                    {"label", LAGGARD_KIND_LABEL},
                                                                    {"input", LAGGARD_KIND_INPUT},
                                                                    {"compute", LAGGARD_KIND_COMPUTE},
                                                                    {"optimizer", LAGGARD_KIND_OPTIMIZER},
                                                                    {"checkpoint", LAGGARD_KIND_CHECKPOINT},
                                                                    {"pause", LAGGARD_KIND_PAUSE},
                                                                    {"background", LAGGARD_KIND_BACKGROUND},
                                                                    {"pass", LAGGARD_KIND_PASS}};
  for (const auto& [text, kind] : kKinds) {
    if (PyUnicode_Check(name.ptr()) && PyUnicode_CompareWithASCIIString(name.ptr(), text) == 0) return kind;
  }
  throw nb::value_error(
      "a span's kind is one of auto, label, input, compute, optimizer, checkpoint, pause, background and "
      "pass");
}

void attach_value(laggard_ticket span, nb::handle key, nb::handle value) {
  const laggard_name name = intern_text(key, LAGGARD_KIND_AUTO);
  if (PyFloat_Check(value.ptr())) return laggard_set_real(span, name, PyFloat_AsDouble(value.ptr()));
  if (PyLong_CheckExact(value.ptr())) {
    int overflow = 0;
    const long long number = PyLong_AsLongLongAndOverflow(value.ptr(), &overflow);
    if (overflow == 0) return laggard_set_integer(span, name, number);
  }
  const nb::object text = nb::steal(PyObject_Str(value.ptr()));
  const nb::object bytes = nb::steal(
      text.is_valid() ? PyUnicode_AsEncodedString(text.ptr(), "utf-8", "backslashreplace") : nullptr);
  if (!bytes.is_valid()) return PyErr_Clear();  // A value that cannot be shown is not worth the job.
  laggard_set_text(span, name, PyBytes_AsString(bytes.ptr()), PyBytes_Size(bytes.ptr()));
}

/// laggard.span. One object is one span at a time; the decorator makes a copy for each call.
class PythonSpan {
 public:
  PythonSpan(const nb::str& name, laggard_kind kind) : name_(intern_text(name, kind)) {}

  void enter() {
    ticket_ = laggard_begin(name_);
    if (values_.is_valid()) set(nb::borrow<nb::dict>(values_));
  }
  void exit() { laggard_end(std::exchange(ticket_, 0)); }
  void set(const nb::dict& values) const {
    if (ticket_ == 0) return;
    for (const auto [key, value] : values) attach_value(ticket_, key, value);
  }
  void set_on_entry(nb::object values) { values_ = std::move(values); }
  PythonSpan copy() const {
    PythonSpan fresh = *this;
    fresh.ticket_ = 0;
    return fresh;
  }

 private:
  laggard_name name_;
  laggard_ticket ticket_ = 0;
  nb::object values_;
};

void bind_span(nb::module_& module) {
  nb::class_<PythonSpan>(module, "span", "A span of time, by `with` or as a decorator.")
      // The first overload spares the commonest call a dictionary.
      .def("__init__",
           [](PythonSpan* self, const nb::str& name) { new (self) PythonSpan(name, LAGGARD_KIND_AUTO); })
      .def("__init__",
           [](PythonSpan* self, const nb::str& name, const nb::kwargs& values) {
             const nb::object kind = values.attr("pop")("kind", "auto");
             new (self) PythonSpan(name, parse_span_kind(kind));
             self->set_on_entry(values);
           })
      .def("__enter__",
           [](nb::pointer_and_handle<PythonSpan> self) {
             self.p->enter();
             return nb::borrow(self.h);
           })
      .def(
          "__exit__", [](PythonSpan& self, nb::handle, nb::handle, nb::handle) { self.exit(); },
          nb::arg().none(), nb::arg().none(), nb::arg().none())
      .def("__call__",
           [](nb::handle self, nb::handle function) {
             return nb::module_::import_("laggard._decorate").attr("decorate")(self, function);
           })
      .def("set", [](const PythonSpan& self, const nb::kwargs& values) { self.set(values); })
      .def("_copy", &PythonSpan::copy);
}

}  // namespace

void bind_recorder(nb::module_& module) {
  bind_span(module);
  module.def("step", &laggard_step, nb::arg("samples") = 0, "Marks the end of a training step.");
  module.def(
      "is_recording", [] { return laggard_enabled() != 0; }, "Whether this process records.");
  module.def("set_rank", &laggard_set_rank, nb::arg("rank"), nb::arg("world_size"),
             "Gives the rank, where the environment does not.");
  module.def("open", [](const nb::bytes& folder) { laggard_open(folder.c_str()); });
  module.def("close", [] { laggard_close(nullptr); });
}

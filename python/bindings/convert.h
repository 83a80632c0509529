#pragma once

// Between Stoker's values and Python's.

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/array.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "gil.h"
#include "load/loop.h"
#include "record/schema_rules.h"
#include "stoker/stoker.h"
#include "store/check_output.h"

namespace stoker::python {

namespace nb = nanobind;

/// Bytes that are not UTF-8 survive, as they do in Python's file names.
nb::str to_text(std::string_view bytes);
std::string from_text(nb::handle text);

/// A NumPy array that shares the memory. bfloat16, which NumPy lacks, comes as uint16.
nb::object to_numpy(const Tensor& tensor);
nb::object to_numpy(Array array);
/// From a dense NumPy array.
Array from_numpy(nb::handle array);

/// A list with an entry for each record, which never becomes one of Python's.
template <class T>
using Vector = nb::ndarray<const T, nb::ndim<1>, nb::c_contig, nb::device::cpu>;
template <class T>
std::vector<T> copy_of(const Vector<T>& values) {
  return {values.data(), values.data() + values.size()};
}
nb::object to_numpy(std::vector<double> values);

/// The value of the field with this name.
nb::object to_python(std::string_view name, Value value);
/// "key", "width", "height" and the fields by name.
nb::dict to_python(Record record);
/// For these two, the Python side has already given each value the form of its field.
Value value_from_python(const std::string& name, nb::handle value);
Record record_from_python(std::string key, const nb::dict& values);

/// Gives a warning to Python's warnings module, from a thread that need not hold the GIL.
void warn_in_python(const std::string& message);

void bind_dataset(nb::module_& module);
void bind_doctor(nb::module_& module);
void bind_drawing(nb::module_& module);
void bind_loader(nb::module_& module);
void bind_sample_fetcher(nb::module_& module);
void bind_stats(nb::module_& module);
void bind_stored_image(nb::module_& module);
void bind_pipeline(nb::module_& module);
void bind_placement(nb::module_& module);
void bind_writer(nb::module_& module);

}  // namespace stoker::python

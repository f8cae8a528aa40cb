// How a family's cells are written, by flushes and by folds alike.

#pragma once

#include <memory>

#include "shale/table/cell_options.h"

namespace ROCKSDB_NAMESPACE {

class VersionStorageInfo;

namespace shale {

class Instance;

class CellRecipe {
 public:
  // For about `cells` cells with `entries` in all, which will lie over the
  // files of `version` from the position `older` on. It outlives the recipe.
  CellRecipe(const ImmutableOptions& ioptions, MutableCFOptions options,
             const VersionStorageInfo& version, size_t older, uint64_t entries,
             size_t cells);

  // False where L0's files could not be read as cells. The user's own factory
  // writes those, so that they get the user's filters.
  static bool MakesCells(const ImmutableOptions& ioptions,
                         const MutableCFOptions& options);

  static bool SeparatesBlobs(const ImmutableOptions& ioptions,
                             const MutableCFOptions& options);

  // A cell for a mapping is read from its pages right after it is written, and
  // its builder has a buffer of its own.
  static FileOptions FileOptionsFor(const Instance& db, FileOptions stock);

  // What stock would build the table with, turned to a cell of `format`. The
  // result is valid until the next call.
  TableBuilderOptions BuilderOptionsFor(const TableBuilderOptions& stock,
                                        uint64_t file_number);

  CellOptions format;

 private:
  MutableCFOptions options_;
  const std::shared_ptr<TableFactory> users_;
  std::shared_ptr<TableFactory> guided_;  // It writes cells on a disk.
  InternalTblPropCollFactories collectors_;
};

}  // namespace shale
}  // namespace ROCKSDB_NAMESPACE

// How the tables of a stack's runs differ from stock's: each has a sketch, and
// one above the oldest run has a filter even if the user set none.

#pragma once

#include <memory>

#include "table/table_builder.h"

namespace ROCKSDB_NAMESPACE::shale {

class RunRecipe {
 public:
  explicit RunRecipe(const TableBuilderOptions& stock);

  // Valid while this object lives.
  TableBuilderOptions BuilderOptions() const;

  // The user's factory with Shale's filter, which stock's reader would ignore
  // without it. Null where the user has a filter, or none would do.
  static std::shared_ptr<TableFactory> Filtered(
      const ImmutableOptions& ioptions, const MutableCFOptions& options);

 private:
  const TableBuilderOptions& stock_;
  MutableCFOptions options_;
  InternalTblPropCollFactories collectors_;
};

// Those of `stock`, in a list that can be added to.
InternalTblPropCollFactories BorrowCollectors(const TableBuilderOptions& stock);

// `stock` with other parts.
TableBuilderOptions Amended(const TableBuilderOptions& stock,
                            const MutableCFOptions& options,
                            const InternalTblPropCollFactories* collectors,
                            bool compressed, uint64_t file_number);

}  // namespace ROCKSDB_NAMESPACE::shale

// Cells in memory, written and read with no DB around them.

#pragma once

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "file/random_access_file_reader.h"
#include "file/writable_file_writer.h"
#include "shale/table/cell_builder.h"
#include "shale/table/cell_reader.h"

namespace ROCKSDB_NAMESPACE::shale {

// Internal keys in order, with their values.
using Entries = std::vector<std::pair<std::string, std::string>>;

class CellFixture {
 public:
  explicit CellFixture(const Comparator* comparator)
      : icmp(comparator),
        env_(NewMemEnv(Env::Default())),
        options_(OptionsFor(comparator)),
        immutable_(options_),
        mutable_(options_) {}

  std::string Build(const Entries& entries, const RowTable* predecessor,
                    uint64_t length_to_fill = 0) {
    std::unique_ptr<WritableFileWriter> file;
    Status s = WritableFileWriter::Create(env_->GetFileSystem(), "/cell",
                                          FileOptions(), &file, nullptr);
    const ReadOptions read;
    const WriteOptions write;
    const CompressionOptions compression;
    const InternalTblPropCollFactories collectors;
    const std::string family = "default";
    CellOptions cell;
    cell.predecessor = predecessor;
    cell.length_to_fill = &length_to_fill;
    const std::unique_ptr<TableBuilder> builder(
        NewCellBuilder({immutable_, mutable_, read, write, icmp, &collectors,
                        kNoCompression, compression, 0, family, 0, 0},
                       cell, file.get()));
    for (const auto& [key, value] : entries) {
      builder->Add(key, value);
    }
    s.UpdateIfOk(builder->Finish());
    s.UpdateIfOk(file->Close(IOOptions()));
    std::string bytes;
    s.UpdateIfOk(ReadFileToString(env_.get(), "/cell", &bytes));
    return s.ok() ? bytes : "";
  }

  Status OpenAsStock(const std::string& bytes, uint64_t number,
                     std::unique_ptr<TableReader>* reader) {
    const std::string name = "/" + std::to_string(number);
    Status s = WriteStringToFile(env_.get(), bytes, name);
    std::unique_ptr<RandomAccessFileReader> file;
    s.UpdateIfOk(RandomAccessFileReader::Create(env_->GetFileSystem(), name,
                                                FileOptions(), &file, nullptr));
    s.UpdateIfOk(options_.table_factory->NewTableReader(
        {immutable_, mutable_.prefix_extractor, env_options_, icmp, 0},
        std::move(file), bytes.size(), reader));
    return s;
  }

  // The reader gets a copy of exactly that size, so ASan sees any overrun.
  Status Open(const std::string& bytes, uint64_t number,
              std::unique_ptr<TableReader>* reader) {
    const auto copy =
        std::make_shared<std::vector<char>>(bytes.begin(), bytes.end());
    const Status s = OpenAsStock(bytes, number, reader);
    return s.ok() ? CellReader::Wrap(Slice(copy->data(), copy->size()), copy,
                                     number, nullptr, reader)
                  : s;
  }

  const InternalKeyComparator icmp;

 private:
  static Options OptionsFor(const Comparator* comparator) {
    Options options;
    options.comparator = comparator;
    BlockBasedTableOptions table;
    table.no_block_cache = true;
    options.table_factory.reset(NewBlockBasedTableFactory(table));
    return options;
  }

  const std::unique_ptr<Env> env_;
  const Options options_;
  const ImmutableOptions immutable_;
  const MutableCFOptions mutable_;
  const EnvOptions env_options_;
};

}  // namespace ROCKSDB_NAMESPACE::shale

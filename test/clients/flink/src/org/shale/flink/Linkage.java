package org.shale.flink;

import java.io.InputStream;
import java.lang.invoke.MethodType;
import java.lang.reflect.Field;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.nio.file.Path;
import java.util.Collections;
import java.util.HashSet;
import java.util.Set;
import java.util.zip.ZipEntry;
import java.util.zip.ZipFile;
import org.apache.flink.shaded.asm9.org.objectweb.asm.ClassReader;
import org.apache.flink.state.rocksdb.EmbeddedRocksDBStateBackend;

/**
 * Resolves everything of org.rocksdb that Flink's state backend names, whether or not a job reaches
 * it, and prints how much that is. What is missing throws.
 */
public final class Linkage {
  // Tags of the constant pool, from the JVM's specification, 4.4.
  private static final int CLASS = 7;
  private static final int FIELD = 9;
  private static final int METHOD = 10;
  private static final int INTERFACE_METHOD = 11;

  private static final ClassLoader LOADER = Linkage.class.getClassLoader();
  private static final Set<String> RESOLVED = new HashSet<>();

  private Linkage() {}

  public static void main(final String[] args) throws Exception {
    final Class<?> backend = EmbeddedRocksDBStateBackend.class;
    final Path path = Path.of(backend.getProtectionDomain().getCodeSource().getLocation().toURI());
    try (ZipFile jar = new ZipFile(path.toFile())) {
      for (final ZipEntry entry : Collections.list(jar.entries())) {
        if (entry.getName().endsWith(".class")) {
          try (InputStream bytes = jar.getInputStream(entry)) {
            resolveAll(new ClassReader(bytes));
          }
        }
      }
    }
    // This one reaches into NativeLibraryLoader by reflection.
    final Method reset = backend.getDeclaredMethod("resetRocksDBLoadedFlag");
    reset.setAccessible(true);
    reset.invoke(null);
    System.out.println("references=" + RESOLVED.size());
  }

  private static void resolveAll(final ClassReader reader) throws Exception {
    final char[] buffer = new char[reader.getMaxStringLength()];
    for (int item = 1; item < reader.getItemCount(); item++) {
      final int at = reader.getItem(item);
      final int tag = at == 0 ? 0 : reader.readByte(at - 1);
      final boolean member = tag == FIELD || tag == METHOD || tag == INTERFACE_METHOD;
      final String owner =
          member ? reader.readClass(at, buffer) : tag == CLASS ? reader.readUTF8(at, buffer) : "";
      if (!owner.startsWith("org/rocksdb/")) {
        continue;
      }
      final Class<?> type = Class.forName(owner.replace('/', '.'), false, LOADER);
      RESOLVED.add(owner);
      if (member) {
        final int signature = reader.getItem(reader.readUnsignedShort(at + 2));
        final String name = reader.readUTF8(signature, buffer);
        final String descriptor = reader.readUTF8(signature + 2, buffer);
        final String reference = owner + "." + name + descriptor;
        if (tag == FIELD ? !hasField(type, name, descriptor) : !hasMethod(type, name, descriptor)) {
          throw new LinkageError(reader.getClassName() + " needs " + reference);
        }
        RESOLVED.add(reference);
      }
    }
  }

  private static boolean hasField(final Class<?> type, final String name, final String descriptor)
      throws NoSuchFieldException {
    final Field field = type.getField(name);
    return field.getType().descriptorString().equals(descriptor);
  }

  private static boolean hasMethod(final Class<?> type, final String name, final String descriptor)
      throws NoSuchMethodException {
    final MethodType wanted = MethodType.fromMethodDescriptorString(descriptor, LOADER);
    if (name.equals("<init>")) {
      final int access = type.getDeclaredConstructor(wanted.parameterArray()).getModifiers();
      return Modifier.isPublic(access) || Modifier.isProtected(access);
    }
    for (final Method method : type.getMethods()) {
      if (method.getName().equals(name)
          && MethodType.methodType(method.getReturnType(), method.getParameterTypes())
              .equals(wanted)) {
        return true;
      }
    }
    return false;
  }
}

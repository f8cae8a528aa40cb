package org.rocksdb;

/**
 * An Env that closing does not free. It serves {@link org.shale.Shale#env}, and is in this package
 * because the constructor of Env is not public.
 */
public final class UnownedEnv extends Env {
  /** Takes the address of a C++ Env that lasts as long as the process. */
  public UnownedEnv(final long nativeHandle) {
    super(nativeHandle);
    disOwnNativeHandle();
  }

  @Override
  protected void disposeInternal(final long handle) {}
}

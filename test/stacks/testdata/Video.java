public class Video {
    static native void buffer(long size);

    static void resize() {
        buffer(9001);
    }

    static void decode() {
        buffer(9002);
    }

    public static void main(String[] arguments) {
        System.load(arguments[0]);
        resize();
        decode();
    }
}

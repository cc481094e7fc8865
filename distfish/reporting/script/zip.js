// Writes an uncompressed ZIP archive, the container format of XLSX.

const LOCAL_HEADER_SIGNATURE = 0x04034b50;
const CENTRAL_HEADER_SIGNATURE = 0x02014b50;
const END_RECORD_SIGNATURE = 0x06054b50;
const ZIP_VERSION = 20;
const DOS_DATE_1980_01_01 = 33;
const CRC_POLYNOMIAL = 0xedb88320;

const CRC_TABLE = Uint32Array.from({ length: 256 }, (_, byte) => {
  let crc = byte;
  for (let bit = 0; bit < 8; bit++) {
    crc = crc & 1 ? CRC_POLYNOMIAL ^ (crc >>> 1) : crc >>> 1;
  }
  return crc;
});

/**
 * Return the CRC-32 checksum of `bytes` as an unsigned integer.
 * @param {Uint8Array} bytes
 * @returns {number}
 */
function computeCrc32(bytes) {
  let crc = -1;
  for (const byte of bytes) crc = CRC_TABLE[(crc ^ byte) & 0xff] ^ (crc >>> 8);
  return ~crc >>> 0;
}

/**
 * Return the low 16 bits of `value` as two little-endian bytes.
 * @param {number} value
 * @returns {number[]}
 */
function encodeUint16(value) {
  return [value & 0xff, (value >>> 8) & 0xff];
}

/**
 * Return `value` as four little-endian bytes.
 * @param {number} value
 * @returns {number[]}
 */
function encodeUint32(value) {
  return [...encodeUint16(value), ...encodeUint16(value >>> 16)];
}

/**
 * Encode the fields that a file's local header and central directory header have in common.
 * @param {Uint8Array} pathBytes
 * @param {Uint8Array} content
 * @returns {number[]}
 */
function encodeCommonHeaderFields(pathBytes, content) {
  return [
    ...encodeUint16(ZIP_VERSION), // Version needed to extract
    ...encodeUint16(0), // Flags
    ...encodeUint16(0), // Compression method: none
    ...encodeUint16(0), // Modification time
    ...encodeUint16(DOS_DATE_1980_01_01), // Modification date
    ...encodeUint32(computeCrc32(content)),
    ...encodeUint32(content.length), // Compressed size
    ...encodeUint32(content.length), // Uncompressed size
    ...encodeUint16(pathBytes.length),
    ...encodeUint16(0), // Extra field length
  ];
}

/**
 * Return the byte chunks of a ZIP archive of UTF-8 text files.
 * @param {Record<string, string>} textByPath
 * @returns {BlobPart[]}
 */
export function createZipArchive(textByPath) {
  const encoder = new TextEncoder();
  const files = Object.entries(textByPath);
  const chunks = [];
  const centralDirectory = [];
  let offset = 0;
  for (const [path, text] of files) {
    const pathBytes = encoder.encode(path);
    const content = encoder.encode(text);
    const commonFields = encodeCommonHeaderFields(pathBytes, content);
    const localHeader = [...encodeUint32(LOCAL_HEADER_SIGNATURE), ...commonFields, ...pathBytes];
    chunks.push(Uint8Array.from(localHeader), content);
    centralDirectory.push(
      ...encodeUint32(CENTRAL_HEADER_SIGNATURE),
      ...encodeUint16(ZIP_VERSION), // Version made by
      ...commonFields,
      ...encodeUint16(0), // Comment length
      ...encodeUint16(0), // Disk number
      ...encodeUint16(0), // Internal attributes
      ...encodeUint32(0), // External attributes
      ...encodeUint32(offset), // Offset of the local header
      ...pathBytes,
    );
    offset += localHeader.length + content.length;
  }
  const endRecord = [
    ...encodeUint32(END_RECORD_SIGNATURE),
    ...encodeUint16(0), // Disk number
    ...encodeUint16(0), // Disk number of the central directory
    ...encodeUint16(files.length), // Entries on this disk
    ...encodeUint16(files.length), // Entries in total
    ...encodeUint32(centralDirectory.length),
    ...encodeUint32(offset), // Offset of the central directory
    ...encodeUint16(0), // Comment length
  ];
  return [...chunks, Uint8Array.from(centralDirectory), Uint8Array.from(endRecord)];
}
